"""The first code to run inside the wall: it reads the other modules from stdin and starts the runner."""

import marshal
import sys
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from types import ModuleType


class _Importer:
    """Finds the runner's modules, and the host's packages that runs may use, without a folder to list."""

    def __init__(self, sources: dict[str, str], packages: dict[str, str]) -> None:
        self._sources, self._packages = sources, packages

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in self._sources:
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return spec_from_file_location(name, self._packages[name]) if name in self._packages else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self._sources.pop(module.__name__), f"<{module.__name__}>", "exec"), vars(module))


if __name__ == "__main__":
    sources, settings = marshal.loads(sys.stdin.buffer.read(int(sys.stdin.buffer.readline())))
    sys.meta_path.insert(0, _Importer(sources, settings["packages"]))

    from prm_sandbox.runner.main import serve

    serve(settings)
