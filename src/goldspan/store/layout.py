"""Where things lie in a store, and how one is made."""

import json
import os
import re
import shlex
import time
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from goldspan.schemas.errors import BadInput
from goldspan.schemas.tables import TableName
from goldspan.store import damage
from goldspan.store.files import replacing, table_writer, write_text

if TYPE_CHECKING:
    from filelock import BaseFileLock

FORMAT = 2
DATABASE = "goldspan.duckdb"
# A glob with no match is an error in DuckDB, so each folder holds one file with no rows.
EMPTY = "_empty"

_MARKER = "store.json"
_MARKER_START = '{"format": '
_PARQUET: dict[str, TableName] = {
    "datasets": "golds", "results": "results", "scores": "scores", "spans": "spans", "segments": "spans",
}  # fmt: skip
_FOLDERS = (*_PARQUET, "runs", "journals", "locks", "pushes", "cache")


@dataclass(frozen=True)
class Store:
    """A store's folder. Making the object touches nothing; `create` and `open` do."""

    path: Path

    @classmethod
    def locate(cls, path: str | os.PathLike[str] | None = None, root: Path | None = None) -> Self:
        """The given folder, or `GOLDSPAN_STORE`, or `.goldspan` in the project's root."""
        chosen = path or os.environ.get("GOLDSPAN_STORE") or (root or Path.cwd()) / ".goldspan"
        # As a path, `s3://bucket` has lost one of its slashes. One letter is a drive.
        if url := re.match(r"([A-Za-z][\w+.:-]+):(?:[/\\]|$)", os.fspath(chosen)):
            raise BadInput(
                f"The store must be a folder on this machine, and not a URL ({url[1]}://). "
                "Give a local or mounted folder, and copy it there afterwards."
            )
        store = cls(Path(chosen).expanduser().resolve())
        store._marker()
        return store

    @property
    def exists(self) -> bool:
        return (self.path / _MARKER).exists()

    @property
    def cache(self) -> Path:
        """Indexes, vectors and verdicts: everything here can be made again."""
        return self.path / "cache"

    @property
    def option(self) -> str:
        """What a suggested command needs after it, to find this store from the working directory."""
        default = os.environ.get("GOLDSPAN_STORE") or ".goldspan"
        return "" if Path(default).expanduser().resolve() == self.path else f" --store {shlex.quote(str(self.path))}"

    def record(self, run_id: str) -> Path:
        return self.path / "runs" / f"{run_id}.json"

    def journal(self, run_id: str) -> Path:
        return self.path / "journals" / f"{run_id}.jsonl"

    def parquet(self, folder: str, name: str) -> Path:
        return self.path / folder / f"{name}.parquet"

    def dataset(self, name: str, version: str) -> Path:
        return self.parquet("datasets", f"{sha256(name.encode()).hexdigest()[:12]}-{version}")

    def lock(self, name: str) -> "BaseFileLock":
        """A lock that the system releases when its process dies."""
        from filelock import FileLock

        return FileLock(self.path / "locks" / f"{name}.lock", thread_local=False)

    def open(self) -> Self:
        """The store, for reading. It keeps its format, and is touched only if it has moved or needs mending."""
        if not self.exists:
            raise BadInput(f"There is no store at {self.path}. Make one with `goldspan run`, or give --store.")
        return self._prepare(writing=False) if os.access(self.path, os.W_OK) else self

    def create(self) -> Self:
        """The store, for writing: made if there is none, and marked with the present format."""
        return self._prepare(writing=True)

    def _prepare(self, writing: bool) -> Self:
        if self._ready(writing):
            return self
        # Listed first, since what another process is laying out shows by its lock or its marker.
        foreign = [name for name in _FOLDERS if name not in ("cache", "locks") and any((self.path / name).glob("*"))]
        if foreign and not (self.path / "locks" / "store.lock").exists() and not self.exists:
            raise BadInput(f"{self.path} is not a store, and has files in {foreign[0]}/. Give --store a new folder.")
        for folder in _FOLDERS:
            (self.path / folder).mkdir(parents=True, exist_ok=True)
        with self.lock("store"):
            if not self._ready(writing):
                self._lay_out(writing)
        return self

    def _marker(self) -> dict[str, Any]:
        """The store's `format`, and the `path` and the format of the `views` that its database was made for."""
        if not self.exists:
            return {}
        text = (self.path / _MARKER).read_text(errors="replace")
        try:
            marker: dict[str, Any] = json.loads(text)
            marker["format"] = int(marker["format"])
        except (ValueError, LookupError, TypeError):
            if not _MARKER_START.startswith(text[: len(_MARKER_START)].rstrip("\0")):
                raise BadInput(f"{self.path / _MARKER} is not a store's. Give --store a new folder.") from None
            damage.report(self.path / _MARKER, "is written again")
            number = re.match(r"\d+", text[len(_MARKER_START) :])
            marker = {"format": int(number[0]) if number else FORMAT}
        if marker["format"] > FORMAT:
            raise BadInput(
                f"The store at {self.path} has format {marker['format']}, and this goldspan reads format {FORMAT}. "
                "Upgrade goldspan to open it."
            )
        return marker

    def _ready(self, writing: bool) -> bool:
        marker = self._marker()
        if marker.get("path") != str(self.path) or not (self.path / DATABASE).exists() or self._lacking():
            return False
        return not writing or marker["format"] == marker.get("views") == FORMAT

    def _lacking(self) -> list[str]:
        """The folders whose empty file is missing or damaged."""
        empty = {folder: self.parquet(folder, EMPTY) for folder in _PARQUET}
        return [folder for folder, path in empty.items() if not path.exists() or damage.is_damaged(path)]

    def _lay_out(self, writing: bool) -> None:
        from goldspan.store.database import update_database

        was, database = self._marker(), self.path / DATABASE
        if not (ignore := self.path / ".gitignore").exists():
            # Named one by one, since the folder may hold the user's files too.
            write_text(ignore, "".join(f"/{n}\n" for n in (*_FOLDERS, _MARKER, f"{DATABASE}*", ignore.name)))
        for folder in self._lacking():
            if (empty := self.parquet(folder, EMPTY)).exists():
                damage.report(empty, "is written again")
            with table_writer(empty, _PARQUET[folder]):
                pass
        self.journal(EMPTY).touch()
        marker = was | {"format": FORMAT if writing else was["format"], "path": str(self.path)}
        if not database.exists() or was.get("path", marker["path"]) != marker["path"]:
            self._replace_database()
            marker["views"] = FORMAT
        elif writing and was.get("views") != FORMAT and update_database(self, database):
            marker["views"] = FORMAT
        if marker != was:
            write_text(self.path / _MARKER, json.dumps(marker))

    def _replace_database(self) -> None:
        from goldspan.store.database import create_database

        with replacing(self.path / DATABASE) as draft:
            create_database(self, draft)
            # The old database may hold tables that the user saved there.
            aside = f"{DATABASE}.{time.time_ns()}.old"
            for suffix in ("", ".wal"):
                if (old := self.path / f"{DATABASE}{suffix}").exists():
                    old.rename(self.path / f"{aside}{suffix}")
