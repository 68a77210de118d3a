"""Write a new domain from the template."""

import json
import re
from importlib.resources import files
from pathlib import Path

from tau_domains.errors import InputError
from tau_domains.folder.loader import RESERVED_NAMES
from tau_domains.folder.task_file import json_schema
from tau_server.shell import quote

TEMPLATE = {
    "tools.py": "the tools, the types of the records, and the policy's rules as code",
    "policy.md": "what the agent is told",
    "data.json": "the database",
    "tasks.yaml": "what customers want, and the right outcomes",
}


def new_domain(path: Path) -> str:
    """Write the template into a new folder, and return the text to print."""
    name = re.sub(r"[^\w-]+", "_", path.resolve().name).strip("_-")[:60] or "library"
    if name.lower() in RESERVED_NAMES:
        raise InputError(f"{name} is the name of a built-in domain. Choose another, such as my-{name}.")
    texts = {file: (files("tau_domains.folder") / "template" / file).read_text(encoding="utf-8") for file in TEMPLATE}
    texts["tools.py"] = texts["tools.py"].replace('name="library"', f'name="{name}"')
    texts["tasks.schema.json"] = json.dumps(json_schema(), indent=2) + "\n"
    try:
        if path.exists() and (not path.is_dir() or any(not entry.name.startswith(".") for entry in path.iterdir())):
            raise InputError(f"{path} exists and is not an empty folder. Choose another path.")
        path.mkdir(parents=True, exist_ok=True)
        for file, text in texts.items():
            (path / file).write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from None
    folder = quote(path)
    return "\n".join(
        [
            f"Wrote a small lending library to {path}, for you to turn into your own business:",
            *(f"  {file:<11} {what}" for file, what in TEMPLATE.items()),
            "",
            "Next:",
            f"  tau-harness check {folder}",
            f"  tau-harness --server {folder} --agent oracle",
        ]
    )
