"""Load banking from Sierra's files: the data, the documents, the prompts and the words in upstream's source."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import docstring_parser

from tau_domains import banking
from tau_domains.banking import files
from tau_domains.banking.policy import REQUIRED, REQUIRED_MARKER, make_policy
from tau_domains.banking.records import FILE_TABLES, LOGGED_READS, TABLES, UNLOCKED
from tau_domains.banking.tasks import to_task
from tau_domains.banking.texts import TEXTS, read_constant, read_tools
from tau_domains.banking.tools.customers import TRANSFER_REASONS, transfer_to_human_agents
from tau_domains.database import Record, Tables
from tau_domains.documents.retrieval import QWEN, RETRIEVALS, Retrieval
from tau_domains.documents.search import with_search
from tau_domains.documents.table import DOCUMENTS
from tau_domains.domain import Domain
from tau_domains.errors import InputError, unknown
from tau_domains.suites import download, tau3_words
from tau_domains.suites.checkout import not_empty
from tau_domains.suites.edition import TAU3
from tau_domains.suites.tau3 import Tau3Source
from tau_domains.task import Task
from tau_domains.text_files import read_text
from tau_domains.tools import Tool

T = TypeVar("T")

TOOLS_FILE = "src/tau2/domains/banking_knowledge/tools.py"
SEARCH_FILE = "src/tau2/domains/banking_knowledge/retrieval_mixins.py"
RERANKER_FILE = "src/tau2/knowledge/postprocessors/pointwise_llm_reranker.py"
QWEN_FILE = "src/tau2/knowledge/embedders/openrouter_embedder.py"
_GUIDELINES = {
    "user_guidelines": "data/tau2/user_simulator/simulation_guidelines.md",
    "user_guidelines_tools": "data/tau2/user_simulator/simulation_guidelines_tools.md",
}
_RETRIEVALS = {**RETRIEVALS, "AllTools": RETRIEVALS["alltools"]}


class BankingSource(Tau3Source):
    edition = replace(TAU3, shown_schemas={})
    own_words = False
    choices: ClassVar[Mapping[str, tuple[str, ...]]] = {"retrieval": tuple(_RETRIEVALS)}

    @property
    def retrieval(self) -> Retrieval:
        return _RETRIEVALS[self.options["retrieval"]]

    @property
    def lacking(self) -> str | None:
        return next((name for name in self._readers if self.data and not self.holds(name)), None)

    def declaration(self) -> Domain:
        return self.restored("", {})

    def listed(self) -> Domain:
        return self.restored("", {TEXTS: self._read_texts()})

    def domain(self) -> Domain:
        tables = self.read(self.path("db.json"), _tables)
        documents = (self._read_in("documents", name, _document) for name in self._names("documents", "*.json"))
        tables[DOCUMENTS] = dict(sorted(documents, key=lambda pair: pair[0]))
        tables[TEXTS] = self._read_texts()
        policy = make_policy(self.retrieval, lambda name: self._read_in("prompts", name, not_empty), tables[DOCUMENTS])
        return self.restored(policy, tables)

    def restored(self, policy: str, tables: Tables) -> Domain:
        texts = {name: record["text"] for name, record in tables.get(TEXTS, {}).items()}
        wording = {}
        if "reranker_prompt" in texts:
            wording["rerank_prompt"] = texts["reranker_prompt"]
        if "qwen_instruction" in texts:
            wording["query_prefix"] = f"Instruct: {texts['qwen_instruction']}\nQuery:"
        domain = replace(banking.domain, edition=self.edition, policy=policy, tables=tables)
        domain = with_search(domain, self.retrieval, **wording)
        specs = {
            side: {name: _upstreams_spec(tool, texts[name]) for name, tool in tools.items()}
            for side, tools in domain.sides.items()
            if tools.keys() <= texts.keys()
        }
        return replace(domain, specs=specs)

    def tasks(self, domain: Domain, split: str | None = None, count: int | None = None) -> list[Task]:
        if split and split.lower() != self.default_split:
            raise unknown("tau3 banking split", split, [self.default_split])
        names = self._names("tasks", "task_*.json")
        return [self._read_in("tasks", name, lambda text: self.task(domain, json.loads(text))) for name in names]

    def task(self, domain: Domain, raw: dict[str, Any]) -> Task:
        return to_task(raw, domain.tables, documents_in_policy=REQUIRED_MARKER in domain.policy)

    def data_texts(self) -> dict[str, str]:
        return {name: self.read(path, not_empty) for name, path in _GUIDELINES.items()}

    def word_files(self) -> list[str]:
        return [*self._readers, tau3_words.AGENT_FILE, tau3_words.JUDGE_FILE]

    def read_words(self) -> dict[str, str]:
        docstrings = {
            key: text for name, reader in self._readers.items() for key, text in self.read(name, reader).items()
        }
        specs = self.restored("", {TEXTS: docstrings}).specs
        texts = {f"{side}_tools": json.dumps(list(specs[side].values())) for side in specs if specs[side]}
        texts |= self.read(tau3_words.AGENT_FILE, tau3_words.agent_texts)
        return texts | self.read(tau3_words.JUDGE_FILE, tau3_words.judge_texts)

    def path(self, name: str) -> str:
        return f"{files.ROOT}/{name}"

    def altered(self) -> str | None:
        if not (data := self.data):
            return None
        known = download.checksums(self.suite)
        code = self.word_files() if self.upstream_words else self._readers
        single = [name for name in (self.path("db.json"), *code, *_GUIDELINES.values()) if self.holds(name)]
        names = [Path(n).name for n in single if hashlib.sha256(read_text(data / n).encode()).hexdigest() != known[n]]
        for folder, pattern in (("documents", "*.json"), ("tasks", "task_*.json"), ("prompts", "**/*.md")):
            path = data / self.path(folder)
            contents = {name: read_text(path / name).encode() for name in _found(path, pattern)}
            if files.folder_digest(contents) != files.DIGESTS[folder]:
                names.append(f"{folder}/")
        if not names:
            return None
        commit = download.REPOSITORIES[self.suite].commit[:7]
        return (
            f"In {data}, Sierra's files have been changed ({', '.join(names)}), so the score may not be "
            f"{self.suite}'s. Check out commit {commit}, or remove --data."
        )

    def _read_texts(self) -> dict[str, Record]:
        """Return the words in those of upstream's Python files that are there."""
        found = (self.read(name, read) for name, read in self._readers.items() if not self.data or self.holds(name))
        return {key: text for texts in found for key, text in texts.items()}

    @cached_property
    def _readers(self) -> dict[str, Callable[[str], dict[str, Record]]]:
        """How to read each of upstream's Python files that this configuration needs."""
        readers: dict[str, Callable[[str], dict[str, Record]]] = {
            TOOLS_FILE: partial(
                read_tools, names=[tool.name for tool in (*banking.domain.tools, *banking.domain.unlisted)]
            )
        }
        if self.retrieval.tools:
            readers[SEARCH_FILE] = partial(read_tools, names=self.retrieval.tools)
        if self.retrieval.reranked:
            readers[RERANKER_FILE] = lambda text: {"reranker_prompt": read_constant(text, "DEFAULT_POINTWISE_PROMPT")}
        if self.retrieval.embedder == QWEN:
            readers[QWEN_FILE] = lambda text: {
                "qwen_instruction": read_constant(text, "DEFAULT_QWEN_QUERY_INSTRUCTION")
            }
        return readers

    def _names(self, folder: str, pattern: str) -> list[str]:
        if not self.data:
            return sorted(files.names_in(folder))
        if not (names := _found(self.data / self.path(folder), pattern)):
            raise InputError(f"{self.data / self.path(folder)} is missing or empty. {self.remedy}")
        return names

    def _read_in(self, folder: str, name: str, parse: Callable[[str], T]) -> T:
        """Parse a file of one of the three folders, which are downloaded and checked whole."""
        if self.data:
            return self.read(self.path(f"{folder}/{name}"), parse)
        if folder not in self._downloaded:
            self._downloaded[folder] = files.fetch_folder(folder)
        return parse(read_text(self._downloaded[folder] / name))

    @cached_property
    def _downloaded(self) -> dict[str, Path]:
        return {}


def _found(folder: Path, pattern: str) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.glob(pattern) if path.name[0] != ".")


def _tables(text: str) -> Tables:
    given = json.loads(text)
    tables: Tables = {name: {} for name in (*TABLES, UNLOCKED, LOGGED_READS, REQUIRED, TEXTS)}
    for name in FILE_TABLES:
        tables[name] = given[name]["data"]
        if not all(isinstance(record, dict) for record in tables[name].values()):
            raise ValueError(f"the table {name} holds something other than records")
    return tables


def _document(text: str) -> tuple[str, Record]:
    given = json.loads(text)
    if not all(isinstance(given[key], str) for key in ("id", "title", "content")):
        raise ValueError("its id, title and content must be text")
    return given["id"], {"title": given["title"], "content": given["content"]}


def _upstreams_spec(tool: Tool, docstring: str) -> dict[str, Any]:
    """Return the description and schema that upstream derives from its docstring."""
    parsed = docstring_parser.parse(docstring)
    notes = {parameter.arg_name: parameter.description for parameter in parsed.params}
    properties = {}
    for name, field in tool.schema["properties"].items():
        shown = {"description": notes.get(name), "title": name.replace("_", " ").title(), "type": field["type"]}
        if name in tool.defaults:
            shown["default"] = tool.defaults[name]
        if (tool.name, name) == (transfer_to_human_agents.name, "reason"):
            shown["enum"] = list(TRANSFER_REASONS)  # the tool itself answers any other reason
        properties[name] = {key: value for key, value in sorted(shown.items()) if value is not None}
    schema: dict[str, Any] = {"properties": properties}
    if tool.schema["required"]:
        schema["required"] = tool.schema["required"]
    description = "\n\n".join(filter(None, [parsed.short_description, parsed.long_description]))
    schema |= {"title": "parameters", "type": "object"}
    return {"name": tool.name, "description": description, "parameters": schema}
