"""Read a user's `documents/` folder of Markdown or text files."""

import re
from dataclasses import replace
from pathlib import Path

from tau_domains.database import Record
from tau_domains.documents.retrieval import PLAIN_INSTALL, RETRIEVALS
from tau_domains.documents.search import with_search
from tau_domains.documents.table import DOCUMENTS, Document
from tau_domains.domain import Domain
from tau_domains.errors import InputError, warn
from tau_domains.text_files import MEGABYTE, read_text

DOCUMENTS_FOLDER = "documents"
CHOICES = (PLAIN_INSTALL, *(name for name, found in RETRIEVALS.items() if found.tools and name != PLAIN_INSTALL))
"""The configurations that a user's domain can have, with its default first."""

_SUFFIXES = (".md", ".markdown", ".txt")
_HEADING = re.compile(r"\A(?:---\n.*?\n---\n)?\s*#+[ \t]+([^\n]+)", re.DOTALL)  # after any front matter


def read_documents(folder: Path) -> dict[str, Record]:
    """Return the table of documents. An id is a file's path within the folder, without its suffix."""
    table: dict[str, Record] = {}
    taken: dict[str, str] = {}
    skipped = []
    for path in _files(folder):
        name = path.relative_to(folder)
        if not (content := _content(path)):
            skipped.append(name.as_posix())
            continue
        heading = _HEADING.match(content)
        document = Document(name.with_suffix("").as_posix(), heading[1].strip() if heading else name.stem, content)
        if other := taken.get(document.file_name):
            raise InputError(f"{path} would have the same name as {other}. Rename it.")
        taken[document.file_name] = name.as_posix()
        table[document.id] = {"title": document.title, "content": content}
    if skipped:
        more = f" and {len(skipped) - 3} more" if len(skipped) > 3 else ""
        warn(
            f"Left out of {folder}: {', '.join(skipped[:3])}{more}. A document must hold text and end in "
            f"{', '.join(_SUFFIXES)}. Convert them, or move them elsewhere."
        )
    return dict(sorted(table.items()))


def has_documents(domain_folder: Path) -> bool:
    return any(map(_content, _files(domain_folder / DOCUMENTS_FOLDER)))


def _files(folder: Path) -> list[Path]:
    """List a folder's files at any depth, apart from hidden ones."""
    paths = (path for path in sorted(folder.rglob("*")) if not path.is_dir())
    return [path for path in paths if not any(part.startswith(".") for part in path.relative_to(folder).parts)]


def _content(path: Path) -> str:
    return read_text(path, MEGABYTE).strip() if path.suffix.lower() in _SUFFIXES else ""


def with_documents(domain: Domain, table: dict[str, Record], retrieval: str = PLAIN_INSTALL) -> Domain:
    """Return the domain with this table of documents and the tools that search it. An empty table changes nothing."""
    if not table:
        return domain
    for name in RETRIEVALS[retrieval].tools:
        if name in domain.offered:
            raise InputError(f"{domain.name} has a tool named {name}, which its documents need too. Rename the tool.")
    return with_search(replace(domain, tables={**domain.tables, DOCUMENTS: table}), RETRIEVALS[retrieval])
