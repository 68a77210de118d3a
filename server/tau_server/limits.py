"""What one client may ask of a server. Each limit is far above anything in Sierra's recorded conversations."""

from typing import Any

MAX_SESSIONS = 20_000
MAX_CALLS = 2_000  # calls and messages of the agent in one session
MAX_TEXT = 50_000  # characters in a message, or in all of a call's arguments
MAX_DEPTH = 16
MAX_NUMBER = 10**15  # larger integers are not exact as floats
MAX_BODY = 2**20  # bytes in an HTTP request


def encodable(text: str) -> str:
    """JSON can carry half a surrogate pair, which UTF-8 cannot store."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def limit_violation(arguments: Any) -> str | None:
    """Which limit these arguments break, if any."""
    size, level = 0, [arguments]
    for _ in range(MAX_DEPTH + 1):
        below: list[Any] = []
        for value in level:
            size += len(value) + 1 if isinstance(value, str | list | dict) else 1
            if size > MAX_TEXT:
                return f"The arguments are longer than {MAX_TEXT} characters."
            if isinstance(value, dict):
                below += [*value, *value.values()]
            elif isinstance(value, list):
                below += value
            elif isinstance(value, str) and encodable(value) != value:
                return "The arguments hold text that is not valid Unicode."
            elif isinstance(value, int | float) and not abs(value) < MAX_NUMBER:
                return f"Numbers must be smaller than {MAX_NUMBER:.0e}."
        if not (level := below):
            return None
    return f"The arguments are nested more than {MAX_DEPTH} deep."
