"""A shell over a folder of the documents. It is bashkit, an interpreter whose files and programs are all in memory."""

import re
from collections.abc import MutableMapping, Sequence
from typing import Any

from tau_domains.documents.table import Document
from tau_domains.documents.workers import Workers

SECONDS = 30
INDEX = "INDEX.md"

_SCREEN = (
    (re.compile(r"\.\."), ".."),
    (re.compile(r"(?:^|[\s;|&])(/[a-zA-Z][^\s;|&]*)"), "absolute path: {}"),
    (re.compile(r"^\s*/"), "absolute path at start"),
    (re.compile(r"~"), "~"),
    (re.compile(r"\$HOME|\$\{HOME\}"), "$HOME"),
)
_CHANGED = "shell files"


class Shell:
    def __init__(self, documents: Sequence[Document]) -> None:
        self._workers = Workers("bashkit", [], folder_of(documents))

    def run(self, command: str, kept: MutableMapping[str, Any] | None = None) -> str:
        """Return the result in upstream's words. With `kept`, the folder is writable and its changes are kept there."""
        if what := blocked(command):
            return f"Error (exit code 1): Error: Command blocked - contains '{what}' which could escape the sandbox"
        changed = None if kept is None else kept.get(_CHANGED, {})
        text = command.encode(errors="replace").decode()  # JSON allows half of a surrogate pair
        answer = self._workers.ask("shell", SECONDS, command=text, changed=changed)
        match answer.get("limit"):
            case "time":
                return f"Error (exit code 124): Command timed out after {SECONDS} seconds"
            case "memory":
                return "Error (exit code 137): Command ran out of memory"
            case "files":
                return "Error (exit code 1): No space left on device. The command's changes were undone"
        if kept is not None:
            kept[_CHANGED] = answer["changed"]
        status, out, err = answer["status"], answer["out"], answer["err"]
        if status == 0:
            return f"{out}\n[Output cut at 1 MB]" if answer["cut"] else out or "(no output)"
        if err:
            return f"Error (exit code {status}): {err}"
        return "No matches found." if status == 1 and "grep" in command else f"Command failed with exit code {status}"


def folder_of(documents: Sequence[Document]) -> dict[str, str]:
    """Return the text of each file, by name."""
    files = {document.file_name: f"# {document.title}\n\n{document.content}" for document in documents}
    entries = "".join(f"- **{document.file_name}** - {document.title}\n" for document in documents)
    index = f"# Knowledge Base Index\n\n**Total documents:** {len(documents)}\n\n## Documents\n\n{entries}"
    return {INDEX: index, **files}  # a user's own index takes its place


def blocked(command: str) -> str | None:
    """Return what upstream's screen objects to in a command. It is here for equal results, not for safety."""
    unquoted = re.sub(r'"[^"]*"', '""', re.sub(r"'[^']*'", '""', command))
    for pattern, what in _SCREEN:
        if found := pattern.search(unquoted):
            return what.format(*found.groups())
    return None
