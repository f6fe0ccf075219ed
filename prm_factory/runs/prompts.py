"""What the model is asked."""

from prm_factory.runs.settings import DEFAULT_INSTRUCTION, Settings
from prm_tasks import Kind, Message, Task

_INSTRUCTIONS = {
    Kind.MATH: DEFAULT_INSTRUCTION,
    Kind.CODE: "Give the whole code in one ```python block.",
    Kind.SQL: "Give the query in one ```sql block.",
    Kind.SCHEMA: "Give only the document, in one fenced block.",
    Kind.OPEN: "",
}


def messages_for(task: Task, request: str, settings: Settings) -> list[Message]:
    """A user's instruction replaces that of every kind."""
    instruction = _INSTRUCTIONS[task.kind] if settings.instruction == DEFAULT_INSTRUCTION else settings.instruction
    return task.messages or [{"role": "user", "content": f"{request}\n\n{instruction}" if instruction else request}]
