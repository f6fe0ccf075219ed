"""What goes into the sandbox, and what comes out."""

from dataclasses import dataclass, field
from enum import StrEnum

from prm_sandbox.runner.shared import MIB, SCRIPT

MOST = {"cpu_seconds": 3600, "wall_seconds": 14_400, "memory_mb": 1 << 16, "output_mb": 1024}
_LONGEST_PATH, _MOST_FILES, _PAGE = 255, 1024, 4096
_FILES_IN_BASE64 = {"ser_json_bytes": "base64", "val_json_bytes": "base64"}


@dataclass(frozen=True, slots=True)
class Limits:
    """Times are for each test of a suite, or for a whole script."""

    cpu_seconds: float = 2.0
    wall_seconds: float | None = None  # CPU time plus time asleep; by default three times the CPU limit
    memory_mb: float = 512
    output_mb: float = 8  # for stdout and for stderr

    def __post_init__(self) -> None:
        for name, most in MOST.items():
            if (value := getattr(self, name)) is not None and not 0 < value <= most:
                raise ValueError(f"{name} must be above 0 and at most {most:,}, not {value}")


@dataclass(frozen=True, slots=True)
class Suite:
    """Tests that call into the program from another process, so that it never sees what they expect."""

    tests: tuple[str, ...] = ()  # Python; several are one test each, and a single one is split at its asserts
    setup: str = ""  # runs before them
    entry_points: tuple[str, ...] = ()  # names that mean the program's own, even where Python has them too
    candidate: str = ""  # an expression: what a `check` function is given, and what `calls` call
    calls: tuple[str, ...] = ()  # argument lists as JSON; each is a test that reports the value returned
    integer_keys: bool = False  # in `calls`, an object whose keys all spell integers stands for a dict with those


@dataclass(frozen=True, slots=True)
class Job:
    __pydantic_config__ = _FILES_IN_BASE64

    source: str
    stdin: str = ""
    limits: Limits = Limits()
    files: dict[str, bytes] = field(default_factory=dict)  # written to the scratch folder first
    fetch: tuple[str, ...] = ()  # read from it afterwards
    prelude: str = ""  # runs before the source, in its namespace
    suite: Suite | None = None
    demo_line: int = 0  # from this line on the source only shows itself off, so a failure there does not stop the suite

    def __post_init__(self) -> None:
        if len(self.files) + len(self.fetch) > _MOST_FILES:
            raise ValueError(f"a job may name at most {_MOST_FILES} files")
        for path in (*self.files, *self.fetch):
            parts = path.split("/")
            if not parts[0] or ".." in parts or parts[-1] in ("", ".") or not path.isprintable():
                raise ValueError(f"{path[:80]!r} must name a file inside the scratch folder, by a relative path")
            if len(path.encode()) > _LONGEST_PATH:
                raise ValueError(f"{path[:80]!r} is longer than {_LONGEST_PATH} bytes")
            if path in self.files and any(
                "/".join(parts[:end]) in (*self.files, SCRIPT) for end in range(1, len(parts))
            ):
                raise ValueError(f"{path[:80]!r} lies in a folder that is also given as a file")

    @property
    def scratch_mb(self) -> float:
        """How much of the scratch folder it fills before it begins, at most."""
        pages = (len(content) // _PAGE + name.count("/") + 1 for name, content in self.files.items())
        return (len(self.source.encode(errors="replace")) + _PAGE * (1 + sum(pages))) / MIB


class Ending(StrEnum):
    EXITED = "exited"
    TIMEOUT = "timeout"
    MEMORY_LIMIT = "memory_limit"  # too many threads count as this
    OUTPUT_LIMIT = "output_limit"  # too large a file counts as this


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"  # the test rejected what it got
    RAISED = "raised"  # the program raised an exception that the test did not expect
    ENDED = "ended"  # the program ended or was stopped meanwhile; the result's `ending` says why
    NOT_RUN = "not_run"


@dataclass(frozen=True, slots=True)
class TestRun:
    __test__ = False  # pytest would collect it by its name

    outcome: Outcome
    cpu_seconds: float = 0.0
    source: str = ""  # of a test that did not pass
    detail: str = ""
    value: str | None = None  # what one of a suite's `calls` returned, as JSON


@dataclass(frozen=True, slots=True)
class Result:
    __pydantic_config__ = _FILES_IN_BASE64

    ending: Ending
    exit_code: int  # negative for a signal
    stdout: str
    stderr: str
    cpu_seconds: float
    wall_seconds: float
    peak_memory_mb: float
    files: dict[str, bytes] = field(default_factory=dict)
    tests: tuple[TestRun, ...] = ()
    suite_fault: str = ""  # why the suite cannot judge any program
