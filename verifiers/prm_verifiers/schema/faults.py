"""What a validator is, and how it fails."""

from collections.abc import Callable

# Gives the first violation, with its path.
Validate = Callable[[str], str | None]


class Malformed(Exception):
    """The text is not JSON or XML at all."""


class BadSchema(Exception):
    """The task's schema cannot be used."""
