"""Keeps text from libraries and files from acting on a terminal."""


def printable(text: str) -> str:
    """With every control character but the newline spelled as an escape."""
    if text.replace("\n", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
