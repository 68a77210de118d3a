"""Load a user's own domain from a folder with tools.py, policy.md, data.json, tasks.yaml and any documents/."""

import re
import sys
import traceback
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module, invalidate_caches
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from tau_domains.database import Tables
from tau_domains.documents.folder import DOCUMENTS_FOLDER, read_documents, with_documents
from tau_domains.documents.retrieval import PLAIN_INSTALL
from tau_domains.documents.table import DOCUMENTS
from tau_domains.domain import Domain, digest
from tau_domains.errors import InputError, suggestion
from tau_domains.folder.data_file import RecordType, read_tables
from tau_domains.folder.validate import Shape
from tau_domains.folder.yaml_reader import check_version
from tau_domains.suites.edition import PLAIN
from tau_domains.text_files import MEGABYTE, read_text
from tau_domains.tools import check_tools

VERSION = 1
RESERVED_NAMES = ("retail", "airline")  # fixed: a user may already have given their domain any other name
ENTRY_POINTS = "tau_harness.domains"
TASK_FILES = ("tasks.yaml", "tasks.yml", "tasks.json")

_VERSION_LINE = re.compile(r"^FORMAT_VERSION\s*(?::\s*\w+\s*)?=\s*([^\s#]+)", re.MULTILINE)


@dataclass(frozen=True)
class Folder:
    path: Path
    package: str | None = None
    """The name under which it is installed, if it is."""

    def declaration(self, retrieval: str = PLAIN_INSTALL) -> Domain:
        return with_documents(self._imported(), read_documents(self.path / DOCUMENTS_FOLDER), retrieval)

    def restored(self, policy: str, tables: Tables, retrieval: str = PLAIN_INSTALL) -> Domain:
        """Return today's tools over what a run stored, its documents included."""
        domain = replace(self._imported(), policy=policy, tables=tables)
        return with_documents(domain, tables.get(DOCUMENTS, {}), retrieval)

    def _imported(self) -> Domain:
        code = self.path / "tools.py"
        version = _VERSION_LINE.search(read_text(code, 10 * MEGABYTE))
        check_version(version[1] if version else 1, VERSION, str(code))
        with _users_code(self.path):
            module = import_module(f"{self.package}.tools") if self.package else _import_afresh(self.path)
        domain = getattr(module, "domain", None)
        if not isinstance(domain, Domain):
            raise InputError(f'{code} declares no domain. End it with: domain = Domain(name="...", tools=[...])')
        _check(domain, code)
        # It may be a copy of a built-in domain with tools added, so nothing is assumed of its speed.
        return replace(domain, edition=PLAIN, quick=False)

    def domain(self, retrieval: str = PLAIN_INSTALL) -> Domain:
        domain = self._imported()
        policy = read_text(self.path / "policy.md", MEGABYTE).strip()
        if not policy:
            raise InputError(f"{self.path / 'policy.md'} is empty. Write in it the rules that the agent must keep.")
        tables = read_tables(data_files(self.path), domain.records)
        for name in (*domain.records, *(field.partition(".")[0] for field in domain.unordered)):
            if name not in tables:
                fix = f'Add "{name}": {{}} to it, or correct the name. {suggestion(name, tables)}'
                raise InputError(f"{self.path / 'tools.py'} names the table {name!r}, which data.json lacks. {fix}")
        for place in domain.unordered:
            name, *fields = place.split(".")
            schema = RecordType(domain.records.get(name), tables[name].values()).schema
            if not Shape(schema).may_hold_list(fields):
                known = (f"{name}.{field}" for field in schema.get("properties", ()) if [field] != fields)
                fix = f"Correct the name, or give the list to a record or to its type. {suggestion(place, known)}"
                raise InputError(f"{self.path / 'tools.py'}: unordered names {place!r}, which is no list. {fix}")
        documents = read_documents(self.path / DOCUMENTS_FOLDER)
        return with_documents(replace(domain, policy=policy, tables=tables), documents, retrieval)

    @property
    def task_file(self) -> Path:
        found = [self.path / name for name in TASK_FILES if (self.path / name).exists()]
        if len(found) > 1:
            raise InputError(f"{self.path} has {found[0].name} and {found[1].name}. Keep one, or give --task-file.")
        if not found:
            raise InputError(f"{self.path} has no tasks.yaml. Write one, or give --task-file.")
        return found[0]


def data_files(folder: Path) -> list[Path]:
    return [folder / "data.json", *sorted(folder.glob("data-*.json"))]


def installed() -> dict[str, str]:
    """Return the package of each domain that an installed distribution offers, by name."""
    return {point.name.lower(): point.module for point in entry_points(group=ENTRY_POINTS)}


def find_folder(name: str) -> Folder | None:
    path = Path(name)
    try:
        if (path / "tools.py").is_file():
            return Folder(path.absolute())
        is_folder, is_file = path.is_dir(), path.is_file()
    except OSError as error:
        raise InputError(f"Cannot read {name[:200]}: {error.strerror}. Check the path.") from None
    if package := installed().get(name.lower()):
        with _users_code(Path(package)):
            spec = find_spec(package)
        for place in (spec and spec.submodule_search_locations) or ():
            if (Path(place) / "tools.py").is_file():
                return Folder(Path(place), package)
        raise InputError(f"The entry point {name} names {package}, which is not a package with a tools.py. Correct it.")
    if is_file:
        raise InputError(f"{name} is a file. Name the domain's folder, which holds its tools.py.")
    if is_folder or path.name != name:
        cause = "has no tools.py" if is_folder else "does not exist"
        raise InputError(f"The folder {name} {cause}. Check the path, or start a domain with `tau-harness new`.")
    return None


def _import_afresh(folder: Path) -> ModuleType:
    """Import a folder's tools.py and the siblings that it imports, even if another domain's have the same names."""
    package = ModuleType(f"tau_folder_{digest(str(folder))[:12]}")
    package.__path__ = [str(folder)]
    siblings = {path.stem for path in folder.iterdir()}
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        if top == package.__name__ or (top in siblings and _came_from_a_domain(module)):
            del sys.modules[name]
    sys.modules[package.__name__] = package
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    # Cached bytecode would hide an edit made within the same second.
    cached, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    invalidate_caches()
    try:
        return import_module(f"{package.__name__}.tools")
    finally:
        sys.dont_write_bytecode = cached
        # Last from now on: a tool may still import a sibling, but none may hide a module that we import later.
        sys.path[:] = [*(entry for entry in sys.path if entry != str(folder)), str(folder)]


def _came_from_a_domain(module: ModuleType) -> bool:
    file = Path(getattr(module, "__file__", None) or "")
    levels = module.__name__.count(".") + (file.stem == "__init__")
    home = file.parents[levels] if len(file.parents) > levels else None
    return home is not None and f"tau_folder_{digest(str(home))[:12]}" in sys.modules


@contextmanager
def _users_code(folder: Path) -> Iterator[None]:
    """Turn an error in a domain's own code into a message with its file and line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = [
            frame for frame in traceback.extract_tb(error.__traceback__) if folder in Path(frame.filename).parents
        ]
        where = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else str(folder / "tools.py")
        cause, fix = str(error), "Fix that line." if frames else "Fix that first."
        if isinstance(error, SyntaxError):
            where = f"{error.filename}, line {error.lineno}" if error.filename else where
            cause, fix = error.msg, "Fix that line, and see that the file is saved as UTF-8."
        elif isinstance(error, ModuleNotFoundError):
            fix = "Install it where tau-harness is installed, or correct the name."
        raise InputError(f"{where}: {type(error).__name__}: {' '.join(cause.split()).rstrip('.')}. {fix}") from None


def _is_list_of_texts(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)


def _check(domain: Domain, code: Path) -> None:
    if not isinstance(domain.name, str) or not re.fullmatch(r"\w[\w .-]{0,59}", domain.name):
        raise InputError(f"{code}: the domain's name is {domain.name!r}. Use up to 60 letters, digits, - and _.")
    if domain.name.strip().lower() in RESERVED_NAMES:
        raise InputError(f"{code}: scores on a domain named {domain.name} would pass for the benchmark's. Rename it.")
    check_tools(domain.tools, code)
    for field in ("unordered", "ignore", "identified_by", "needs_no_consent"):
        if isinstance(value := getattr(domain, field), str):
            raise InputError(f"{code}: {field} is text. Write it as a list: {field}=[{value!r}]")
        if not isinstance(value, Collection) or not all(isinstance(name, str) for name in value):
            raise InputError(f"{code}: {field} is not a list of names. Write each in quotes, or leave it out.")
    for field, example in (("generated", '{"notes": ["notes.id"]}'), ("loose", '{"notes.text": ["refund"]}')):
        if not (isinstance(value := getattr(domain, field), dict) and all(map(_is_list_of_texts, value.values()))):
            raise InputError(f"{code}: {field} does not hold lists of texts by name. Write it like {field}={example}.")
    hooks = ((name, "domain, task, calls") for name in ("objections", "excused", "unreachable", "explain"))
    for field, takes in (("rules", "db, action"), ("owner", "db, action"), ("sync", "db"), *hooks):
        if (value := getattr(domain, field)) is not None and not callable(value):
            raise InputError(f"{code}: {field} is not a function. Give one of ({takes}), or leave it out.")
    names = [tool.name for tool in domain.tools]
    for name in domain.identified_by:
        if name not in names:
            raise InputError(f"{code}: identified_by must hold the names of tools. {suggestion(name, names)}")
    if not isinstance(domain.records, dict):
        raise InputError(f'{code}: records must give a type for each table, as in records={{"users": User}}.')
    for table, declared in domain.records.items():
        try:
            RecordType(declared)
        except Exception as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            fix = "Use a TypedDict from typing_extensions, or a pydantic model."
            raise InputError(f"{code}: the type of {table} cannot be used: {cause}. {fix}") from None
