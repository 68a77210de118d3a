"""Write the words of a suggested command so that this platform's shell passes them on unchanged."""

import os
import re
import shlex
import sys


def quote(*words: object) -> str:
    """Join words with spaces, each quoted if it needs to be."""
    return " ".join(map(_for_windows if sys.platform == "win32" else shlex.quote, map(str, words)))


def _for_windows(word: str) -> str:
    """Quote for both cmd.exe, which keeps single quotes, and PowerShell."""
    if re.fullmatch(r"[\w./\\:+=-]+", word):
        return word
    # PowerShell expands these within double quotes. Only cmd.exe sets PROMPT.
    if re.search(r"[$`]", word) and "PROMPT" not in os.environ:
        return "'" + word.replace("'", "''") + "'"
    # A backslash would escape a quote that follows it.
    return '"' + re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""') + '"'
