class TaskError(ValueError):
    """A task source or one of its rows cannot be read."""
