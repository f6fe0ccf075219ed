"""The host's files that the local wall lets a run read: Python, system libraries and chosen packages."""

import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from prm_sandbox.base import SandboxUnavailable

PYTHON = os.path.realpath(sys.executable)
WRITABLE = ["/dev/null"]
_SYSTEM = ("/etc/ld.so.cache", "/etc/alternatives", "/usr/share/zoneinfo", "/dev/zero", "/dev/urandom")


class Visible:
    def __init__(self, packages: tuple[str, ...], folder: str | None) -> None:
        self.packages: dict[str, str] = {}  # the file that each is loaded from
        self._chosen = [path for name in ("numpy", *packages) for path in self._add_package(name)]
        self._chosen += [Path(folder)] if folder else []
        prefix = Path(sys.base_prefix)
        libraries = [f"{folder}/{sysconfig.get_config_var('MULTIARCH') or ''}" for folder in ("/lib", "/usr/lib")]
        started_from = Path(os.__file__).resolve().parents[1]  # the prefix may be a link to this
        candidates: list[Path | str] = [
            started_from,
            *libraries,
            "/lib64",
            "/usr/lib64",
            prefix / "lib",
            prefix / sys.platlibdir,
            *_SYSTEM,
            *WRITABLE,
        ]
        self._roots = [path for path in dict.fromkeys(map(Path, candidates)) if path.exists()]
        self.shown = [*self._roots, *self._chosen]
        # Other installed packages stay out of sight: some ship data sets, with their tests and solutions.
        installed: set[Path | str] = {
            *site.getsitepackages([str(prefix), sys.prefix]),
            *Path("/usr/lib").glob("python3*/*-packages"),
        }
        real = {Path(folder).resolve() for folder in installed if Path(folder).is_dir()}
        self._hidden = sorted(
            root / folder.relative_to(root.resolve())
            for root in self._roots
            for folder in real
            if folder.is_relative_to(root.resolve())
        )

    def mounts(self) -> list[tuple[str, bool]]:
        """In order, each path and whether it is shown or covered."""
        groups = (sorted(self._roots), True), (self._hidden, False), (self._chosen, True)
        return [(str(path), shown) for paths, shown in groups for path in paths]

    def readable(self) -> Iterator[Path]:
        """Without mounts to cover a folder: Landlock can only allow, so what holds one is allowed piece by piece."""
        pending = list(self._roots)
        while pending:
            path = pending.pop()
            if not any(hidden.is_relative_to(path) for hidden in self._hidden):
                yield path
            elif path not in self._hidden:
                with os.scandir(path) as entries:
                    for entry in entries:
                        if entry.is_dir(follow_symlinks=False):
                            pending.append(Path(entry))
                        elif not entry.is_symlink():
                            yield Path(entry)
        yield from self._chosen

    def _add_package(self, name: str) -> list[Path]:
        if not (name.isidentifier() and (spec := find_spec(name)) and spec.has_location and spec.origin):
            raise SandboxUnavailable(f"package {name!r} is not installed; give the name by which it is imported")
        self.packages[name] = spec.origin
        path = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
        return [found for found in (path, path.with_name(f"{name}.libs")) if found.exists()]
