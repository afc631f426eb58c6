"""Where things lie in a store, and how one is made."""

import json
import os
import shlex
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from goldspan.schemas.errors import BadInput
from goldspan.schemas.tables import TableName
from goldspan.store.files import replacing, table_writer, write_text

if TYPE_CHECKING:
    from filelock import BaseFileLock

FORMAT = 1
DATABASE = "goldspan.duckdb"
# A glob with no match is an error in DuckDB, so each folder holds one file with no rows.
EMPTY = "_empty"

_MARKER = "store.json"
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

    def lock(self, name: str) -> "BaseFileLock":
        """A lock that the system releases when its process dies."""
        from filelock import FileLock

        return FileLock(self.path / "locks" / f"{name}.lock", thread_local=False)

    def open(self) -> Self:
        """The store, for reading."""
        if not self.exists:
            raise BadInput(f"There is no store at {self.path}. Make one with `goldspan run`, or give --store.")
        return self.create() if os.access(self.path, os.W_OK) else self

    def create(self) -> Self:
        """Make the store if there is none, and point its database at the files again if it has moved."""
        if self._in_place():
            return self
        # Listed first, since what another process is laying out shows by its lock or its marker.
        foreign = [name for name in _FOLDERS if name not in ("cache", "locks") and any((self.path / name).glob("*"))]
        if foreign and not (self.path / "locks" / "store.lock").exists() and not self.exists:
            raise BadInput(f"{self.path} is not a store, and has files in {foreign[0]}/. Give --store a new folder.")
        for folder in _FOLDERS:
            (self.path / folder).mkdir(parents=True, exist_ok=True)
        with self.lock("store"):
            if not self._in_place():
                self._lay_out()
        return self

    def _marker(self) -> dict[str, Any]:
        if not self.exists:
            return {}
        marker: dict[str, Any] = json.loads((self.path / _MARKER).read_bytes())
        if marker["format"] > FORMAT:
            raise BadInput(
                f"The store at {self.path} has format {marker['format']}, and this goldspan reads format {FORMAT}. "
                "Upgrade goldspan to open it."
            )
        return marker

    def _in_place(self) -> bool:
        return self._marker().get("path") == str(self.path) and (self.path / DATABASE).exists()

    def _lay_out(self) -> None:
        from goldspan.store.database import create_database

        if not (ignore := self.path / ".gitignore").exists():
            # Named one by one, since the folder may hold the user's files too.
            write_text(ignore, "".join(f"/{n}\n" for n in (*_FOLDERS, _MARKER, f"{DATABASE}*", ignore.name)))
        for folder, table in _PARQUET.items():
            with table_writer(self.parquet(folder, EMPTY), table):
                pass
        self.journal(EMPTY).touch()
        # The old database may hold tables that the user saved there.
        aside = f"{DATABASE}.{time.time_ns()}.old"
        for suffix in ("", ".wal"):
            if (old := self.path / f"{DATABASE}{suffix}").exists():
                old.rename(self.path / f"{aside}{suffix}")
        with replacing(self.path / DATABASE) as draft:
            create_database(self, draft)
        write_text(self.path / _MARKER, json.dumps({"format": FORMAT, "path": str(self.path)}))
