"""Flags from a TOML file, and a run's own file of them."""

import tomllib
from argparse import ArgumentParser, BooleanOptionalAction, _AppendAction
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from prm_factory.errors import UsageError


def with_config(parser: ArgumentParser, words: Sequence[str]) -> list[str]:
    """The file's flags go first, so those that were typed win."""
    finder = ArgumentParser(parser.prog, add_help=False, allow_abbrev=False)
    finder.add_argument("--config")
    if (file := finder.parse_known_args(words)[0].config) is None:
        return list(words)
    try:
        settings = tomllib.loads(Path(file).read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        parser.error(f"cannot read {file}: {error}")
    actions = parser._option_string_actions
    typed = {actions.get(word.partition("=")[0]) for word in words} - {None}
    given = {f"--{name.replace('_', '-')}": value for name, value in settings.items()}
    found = [
        w for flag, value in given.items() if actions.get(flag) not in typed for w in _words(parser, file, flag, value)
    ]
    return [*found, f"--config={file}", *words]  # that flag also ends a list of values


def save_config(folder: Path, flags: Mapping[str, Any]) -> None:
    """Comments and other keys in the file stay, such as an engine that the user added."""
    import tomlkit

    from prm_factory.files import SETTINGS, replacing

    path = folder / SETTINGS
    try:
        saved = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
    except ValueError as error:
        raise UsageError(f"cannot read {path}: {error}") from None
    spellings = {key.replace("-", "_"): key for key in saved}
    for name, value in flags.items():
        key = spellings.get(name, name)
        if value is None or value == []:
            saved.pop(key, None)
        elif saved.get(key) != value:
            saved[key] = value
    with replacing(path) as file:
        file.write(saved.as_string())


def _words(parser: ArgumentParser, file: str, flag: str, value: Any) -> Iterator[str]:
    if not (action := parser._option_string_actions.get(flag)):
        parser.error(f"{file}: {flag[2:]!r} is not one of this command's flags")
    if isinstance(value, dict):
        value = [f"{name}={part}" for name, part in value.items()]
    if isinstance(value, list) and not (action.nargs or isinstance(action, _AppendAction) or flag == "--engine"):
        parser.error(f"{file}: {flag[2:]!r} takes one value")
    if isinstance(value, bool) and action.nargs in (0, "?"):
        yield from [flag] if value else [f"--no-{flag[2:]}"] * isinstance(action, BooleanOptionalAction)
    elif isinstance(value, list) and action.nargs and not isinstance(action, _AppendAction):
        yield from (flag, *map(str, value))
    else:
        yield from (f"{flag}={part}" for part in (value if isinstance(value, list) else [value]))
