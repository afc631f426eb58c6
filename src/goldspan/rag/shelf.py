"""Index folders on disk: each built once, never changed, and removed only when old and out of use."""

import hashlib
import shutil
import uuid
import weakref
from collections.abc import Callable, Iterable
from pathlib import Path

from filelock import FileLock, Timeout

KEPT = 6


def fingerprint(parts: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(f"{len(part)}:{part}".encode())
    return digest.hexdigest()[:24]


class Shelved:
    """The index `key` among others of its kind in `shelf`. It stays on disk for as long as this object lives.

    `build` fills the folder `path`, unless that was done before; `built` says which.
    """

    def __init__(self, shelf: Path, key: str, build: Callable[[Path], None]) -> None:
        home = shelf / key
        self.path = home / "index"
        shelf.mkdir(parents=True, exist_ok=True)
        with FileLock(shelf / "shelf.lock"):
            home.mkdir(exist_ok=True)
            (home / "used").touch()
            # The system releases a lock when its process dies, so a killed run keeps no claim.
            claim = FileLock(home / f"{uuid.uuid4().hex}.claim", thread_local=False)
            claim.acquire()
            weakref.finalize(self, claim.release)
            _prune(shelf)
        with FileLock(home / "build.lock"):
            self.built = not ((home / "ready").exists() and self.path.is_dir())
            if self.built:
                (home / "ready").unlink(missing_ok=True)
                shutil.rmtree(self.path, ignore_errors=True)
                self.path.mkdir()
                build(self.path)
                (home / "ready").touch()


def _prune(shelf: Path) -> None:
    homes = sorted(shelf.glob("*/used"), key=lambda used: used.stat().st_mtime_ns, reverse=True)
    for rank, home in enumerate(used.parent for used in homes):
        claimed = [claim for claim in home.glob("*.claim") if _held(claim)]
        if rank >= KEPT and not claimed:
            (home / "ready").unlink(missing_ok=True)
            shutil.rmtree(home / "index", ignore_errors=True)
            shutil.rmtree(home, ignore_errors=True)


def _held(claim: Path) -> bool:
    """Whether a living process holds the claim. One that nobody holds is removed."""
    try:
        with FileLock(claim, blocking=False):
            pass
    except Timeout:
        return True
    claim.unlink(missing_ok=True)
    return False
