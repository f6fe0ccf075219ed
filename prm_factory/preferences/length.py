"""How long a text is."""


def length_of(text: str) -> int:
    """In UTF-8 bytes, which need no spaces between words and weigh a Chinese character as about three letters."""
    return len(text) if text.isascii() else len(text.encode(errors="replace"))
