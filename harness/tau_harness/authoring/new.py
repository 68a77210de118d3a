"""Write a new domain: from the template, from a user's MCP server, or from their data."""

import json
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from tau_domains.errors import InputError
from tau_domains.folder.loader import RESERVED_NAMES
from tau_domains.folder.task_file import json_schema
from tau_harness.authoring.from_data import write_data_domain
from tau_harness.authoring.from_mcp import write_server_domain
from tau_server.shell import quote

TEMPLATE = {
    "tools.py": "the tools, the types of the records, and the policy's rules as code",
    "policy.md": "what the agent is told",
    "data.json": "the database",
    "tasks.yaml": "what customers want, and the right outcomes",
}
POLICY = """\
# Policy

You are a customer-service agent. Help the customer with the tools that you have.

- Before you change anything, say what you will do, and wait for a yes.
- Do not make up facts. If the tools cannot do what is asked, say so.
"""


def new_domain(path: Path, command: str | None = None, data: Sequence[Path] = ()) -> str:
    """Write a domain into a new folder, and return the text to print."""
    name = re.sub(r"[^\w-]+", "_", path.resolve().name).strip("_-")[:60] or "library"
    if name.lower() in RESERVED_NAMES:
        raise InputError(f"{name} is the name of a built-in domain. Choose another, such as my-{name}.")
    with _new_folder(path):
        if command is not None:
            heading = f"Wrote a domain for your server to {path}:"
            written = write_server_domain(path, name, command, data)
        elif data:
            heading = f"Wrote a domain with your data to {path}:"
            written = write_data_domain(path, name, data)
        else:
            heading = f"Wrote a small lending library to {path}, for you to turn into your own business:"
            written = _write_template(path, name)
        if not (path / "policy.md").exists():
            (path / "policy.md").write_text(POLICY, encoding="utf-8")
        (path / "tasks.schema.json").write_text(json.dumps(json_schema(), indent=2) + "\n", encoding="utf-8")
    folder = quote(path)
    return "\n".join(
        [
            heading,
            *(f"  {file:<11} {what}" for file, what in written.items()),
            "",
            "Next:",
            f"  tau-harness check {folder}",
            f"  tau-harness --server {folder} --agent oracle",
        ]
    )


def _write_template(folder: Path, name: str) -> dict[str, str]:
    texts = {file: (files("tau_domains.folder") / "template" / file).read_text(encoding="utf-8") for file in TEMPLATE}
    texts["tools.py"] = texts["tools.py"].replace('name="library"', f'name="{name}"')
    for file, text in texts.items():
        (folder / file).write_text(text, encoding="utf-8")
    return TEMPLATE


@contextmanager
def _new_folder(path: Path) -> Iterator[None]:
    """Make an empty folder to write into. After an error it is as it was, so the same command can be tried again."""
    try:
        existed = path.exists()
        if existed and (not path.is_dir() or any(not entry.name.startswith(".") for entry in path.iterdir())):
            raise InputError(f"{path} exists and is not an empty folder. Choose another path.")
        path.mkdir(parents=True, exist_ok=True)
        try:
            yield
        except BaseException:
            for entry in [entry for entry in path.iterdir() if not entry.name.startswith(".")] if existed else [path]:
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
            raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Choose another path.") from None
