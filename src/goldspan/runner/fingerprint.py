"""Digests of the code behind a pipeline, by which a resumed or retried run notices that it has changed.

A module counts as a whole. The script or notebook that calls `evaluate` is edited for other reasons, such as to add
`resume=`, so of that only what the pipeline refers to counts.
"""

import inspect
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from goldspan.runner.modules import module_digests, script_digests
from goldspan.runner.references import VALUE, References
from goldspan.tracing.user_code import is_users_module

MODULE = "module "


class Fingerprint:
    """`digests` maps each part of the code, such as `module app.search`, to a digest of it.

    `modules` are known to be the pipeline's. The package of the first counts even if it is installed.
    """

    def __init__(self, function: Callable[..., Any], modules: list[str]) -> None:
        installed = modules[0].partition(".")[0] if modules else None
        callers = {frame.f_globals.get("__name__") for frame in _frames()} - set(modules) | {"__main__"}
        # A module's source says how it built the function, whose data may also hold a session's id or the time.
        self._walk = partial(References, function, callers, bound=not modules)
        walk = self._walk()
        self.digests, modules = walk.digests, [*modules, *walk.modules]
        for script, names in walk.names.items():
            definitions, imported = script_digests(script, names)
            self.digests |= {f"definition {name}": value for name, value in definitions.items()}
            modules += imported
        self.digests |= {MODULE + name: value for name, value in module_digests(modules, installed).items()}
        self._loaded = set(sys.modules)

    def add_imported(self) -> bool:
        """Add the user's modules that calls have loaded, as by `import_module`. Returns whether there were any."""
        if len(sys.modules) == len(self._loaded):
            return False
        before, self._loaded = self._loaded, set(sys.modules)
        found = module_digests(filter(is_users_module, self._loaded - before))
        new = {MODULE + name: value for name, value in found.items() if MODULE + name not in self.digests}
        self.digests = self.digests | new
        return bool(new)

    def drop_state(self) -> None:
        """Forget the values that the calls themselves have changed, such as counters and caches."""
        now = self._walk().digests
        self.digests = {k: v for k, v in self.digests.items() if not k.startswith(VALUE) or now.get(k) == v}

    def changes_since(self, earlier: dict[str, str]) -> list[str]:
        """The parts that differ. One that is new or gone is none, since whatever refers to it has changed too."""
        unseen = [key.removeprefix(MODULE) for key in earlier.keys() - self.digests.keys() if key.startswith(MODULE)]
        now = {MODULE + name: value for name, value in module_digests(unseen).items()} | self.digests
        self.digests = {key: value for key, value in now.items() if key in earlier or key in self.digests}
        return sorted(key for key, value in earlier.items() if now.get(key, value) != value)


def _frames() -> Iterator[Any]:
    frame = inspect.currentframe()
    while frame:
        yield frame
        frame = frame.f_back
