"""The entailment model's verdicts, kept so that no pair is read twice."""

import logging
import sqlite3
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Verdict(NamedTuple):
    """The log-odds that the premise entails the hypothesis, and that it contradicts it."""

    entailment: float
    contradiction: float


class VerdictCache:
    """A SQLite file that threads and processes share. It holds hashes and numbers, and no text.

    With no folder, or one that cannot be used, the verdicts last as long as this object.
    """

    def __init__(self, folder: Path | None) -> None:
        self._lock = threading.Lock()
        try:
            self._database = _open(folder)
        except (OSError, sqlite3.Error) as error:
            logging.getLogger("goldspan").warning("Verdicts are not cached in %s: %s.", folder, error)
            self._database = _open(None)

    def get(self, key: bytes) -> Verdict | None:
        with self._lock, suppress(sqlite3.Error):
            row = self._database.execute("select entailment, contradiction from verdicts where key = ?", [key])
            return next((Verdict(*found) for found in row.fetchall()), None)
        return None

    def put(self, key: bytes, verdict: Verdict) -> None:
        with self._lock, suppress(sqlite3.Error):
            self._database.execute("insert or ignore into verdicts values (?, ?, ?)", [key, *verdict])


def _open(folder: Path | None) -> sqlite3.Connection:
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    path = folder / "entailment.sqlite" if folder else ":memory:"
    database = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
    database.execute("pragma synchronous = off")
    database.execute("create table if not exists verdicts (key primary key, entailment, contradiction) without rowid")
    return database
