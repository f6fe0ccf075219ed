"""The failures that the command line reports without a traceback."""


class FactoryError(Exception):
    """The work could not be done. Exit status 1."""


class UsageError(FactoryError):
    """The command or its input is at fault. Exit status 2."""


class EngineError(FactoryError):
    """The engine cannot go on."""


class UnusablePrompt(FactoryError):
    """One prompt does not fit the model's context or template. Its task is skipped and the run goes on."""
