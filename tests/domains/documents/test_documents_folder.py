"""A user's folder of documents."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from support.commands import harness
from support.documents import ask
from tau_domains import Database, Domain, InputError, calculate, tool
from tau_domains.catalog import find_source
from tau_domains.documents.folder import read_documents, with_documents
from tau_domains.documents.table import ids_in
from tau_domains.errors import InputWarning

SHOP = Domain(name="shop", tools=[calculate], tables={"orders": {}})


def folder(files):
    for name, content in files.items():
        (path := Path("documents", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path("documents")


def test_markdown_and_text_become_searchable_documents():
    files = {
        "returns/late.md": "---\nby: me\n---\n# Late returns\nNo refund.",
        "Hours.TXT": "Open all day.\n",
        ".x": "",
    }
    table = read_documents(folder(files))
    assert {key: record["title"] for key, record in table.items()} == {"Hours": "Hours", "returns/late": "Late returns"}
    domain = with_documents(SHOP, table)
    assert list(domain.offered) == ["KB_search", "grep", "calculate"]
    assert ids_in(ask(domain, "grep", pattern="refund").text) == ["returns/late"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_give_the_same_digest_and_an_edit_another(encoding):
    def digest(content):
        return with_documents(SHOP, read_documents(folder({"a.md": content}))).digest

    assert digest("# Café\r\nOpen.\r\n".encode(encoding)) == digest("# Café\nOpen.") != digest("# Café\nShut.")


def test_no_documents_change_nothing():
    assert with_documents(SHOP, read_documents(Path("documents"))) is SHOP


def test_files_that_are_left_out_are_named():
    with pytest.warns(InputWarning, match=r"blank\.md, terms\.pdf"):
        assert list(read_documents(folder({"a.md": "A", "terms.pdf": b"%PDF", "blank.md": "\n"}))) == ["a"]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a.md": "A", "a.txt": "B"}, "same name as a.md"),
        ({"a/b.md": "A", "a_b.md": "B"}, "same name as a/b.md"),
        ({"a.md": b"caf\xe9"}, "UTF-8"),
        ({"a.md": "a" * 2**21}, "Split it"),
    ],
)
def test_a_bad_folder_gets_one_clear_message(files, words):
    with pytest.raises(InputError, match=words):
        read_documents(folder(files))


def test_a_document_named_like_the_shells_index_is_kept():
    domain = with_documents(SHOP, read_documents(folder({"INDEX.md": "Start here."})), "terminal_use")
    assert "Start here." in ask(domain, "shell", command="cat *").text


def test_a_tool_named_like_a_search_tool_is_refused():
    @tool
    def grep(db: Database) -> str:
        return ""

    with pytest.raises(InputError, match="tool named grep"):
        with_documents(replace(SHOP, tools=[grep]), read_documents(folder({"a.md": "A"})))


def test_a_domains_folder_gets_the_search_and_a_stored_run_keeps_its_documents():
    assert harness("new", "shop").status == 0
    plain = find_source("shop").domain()
    shutil.move(folder({"late.md": "No refund after 30 days."}), "shop")
    source = find_source("shop")
    domain = source.domain()
    assert list(domain.offered) == list(source.declaration().offered) == ["KB_search", "grep", *plain.offered]
    run = harness("--server", "shop", "--agent", "oracle", "--json").json
    assert run["passed"] == run["tasks"] > 0
    shutil.rmtree("shop/documents")
    restored = source.own.restored(domain.policy, domain.tables)
    assert restored.digest == domain.digest != plain.digest
    assert ids_in(ask(restored, "KB_search", query="refund").text) == ["late"]
