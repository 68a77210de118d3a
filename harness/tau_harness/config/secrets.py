"""Keep keys out of what is stored."""

import os
import re

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)
_named_secrets: set[str] = set()


def secret(variable: str) -> str | None:
    """The value of a variable that the operator says holds a key, whatever its name."""
    _named_secrets.add(variable)
    return os.environ.get(variable)


def redacted(text: str) -> str:
    """Providers and clients echo keys in their errors, and what they say goes into a file that people publish."""
    for name, value in os.environ.items():  # a variable that holds a key file's path holds no key
        if (
            len(value) >= 8
            and value in text
            and not value.startswith("/")
            and (name in _named_secrets or _SECRET_NAME.search(name))
        ):
            text = text.replace(value, f"${name}")
    return text
