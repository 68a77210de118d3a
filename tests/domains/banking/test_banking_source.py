"""Loading banking: from a checkout, without upstream's source, from a stored run, and by download."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest

from support.banking import load
from support.commands import EVERYTHING
from tau_domains.banking import files
from tau_domains.banking.source import RERANKER_FILE, TOOLS_FILE
from tau_domains.banking.texts import read_constant, read_tools
from tau_domains.catalog import find_source
from tau_domains.errors import InputError
from tau_domains.suites import download, tau3_words
from tau_domains.suites.wording import choose_wording, wording_of


@pytest.fixture
def small(checkout):
    """A checkout with one document and one task, which a test may change."""
    for name in (TOOLS_FILE, f"{files.ROOT}/db.json"):
        Path("small", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(checkout / name, Path("small", name))
    root = Path("small", files.ROOT)
    task = json.loads((checkout / files.ROOT / "tasks/task_001.json").read_text(encoding="utf-8"))
    contents = {
        "prompts/no_knowledge.md": "Be kind.",
        "documents/a.json": json.dumps({"id": "a", "title": "A", "content": "Text."}),
        "tasks/task_001.json": json.dumps({**task, "required_documents": ["a"]}),
    }
    for name, content in contents.items():
        (root / name).parent.mkdir()
        (root / name).write_text(content)
    return find_source("banking", data=Path("small"), options={"retrieval": "no_knowledge"})


def test_upstreams_names_work_and_the_default_is_alltools():
    source = find_source("banking_knowledge")
    assert (source.name, source.suite, source.options) == ("banking", "tau3", {"retrieval": "alltools"})
    assert find_source("banking", options={"retrieval": "AllTools"}).retrieval == source.retrieval
    assert list(source.declaration().offered)[:4] == [*source.retrieval.tools, "transfer_to_human_agents"]


def test_without_upstreams_source_the_goals_are_the_same_and_the_file_is_named(reference, checkout):
    source = find_source("banking", data=reference / "tau3")
    assert (source.lacking, source.altered()) == (TOOLS_FILE, None)
    assert find_source("banking", data=checkout).lacking is None
    bare, (whole, tasks) = source.domain(), load(checkout)
    for task in list(tasks.values())[:: 1 if EVERYTHING else 8]:
        assert bare.after(task.actions, task.setup).changes() == whole.after(task.actions, task.setup).changes()
    assert source.texts().keys() == {"user_guidelines", "user_guidelines_tools"}


def test_upstreams_wording_shows_the_tools_as_the_domain_does(checkout, monkeypatch):
    monkeypatch.setattr(tau3_words, "AGENT_FILE", "LICENSE")
    monkeypatch.setattr(tau3_words, "JUDGE_FILE", "LICENSE")
    monkeypatch.setattr(tau3_words, "agent_texts", lambda _: {"agent": "A"})
    monkeypatch.setattr(tau3_words, "judge_texts", lambda _: {"judge": "J"})
    texts = choose_wording(find_source("banking", data=checkout, options={"retrieval": "bm25_grep"}), None).texts()
    assert (wording_of(texts), texts["agent"], texts["judge"]) == ("upstream", "A", "J")
    assert load(checkout)[0].with_texts(texts).digest == load(checkout)[0].digest


def test_a_stored_run_needs_no_file(checkout):
    domain, _ = load(checkout)
    source = find_source("banking", data=Path("gone"), options={"retrieval": "bm25_grep"})
    restored = source.restored(domain.policy, json.loads(json.dumps(domain.tables)))
    assert restored.digest == domain.digest
    assert "Score: " in restored.call(restored.open(), "KB_search", {"query": "fee"}).text


def test_files_saved_on_windows_read_the_same_and_changed_ones_are_named(small):
    before = small.domain().digest
    for path in filter(Path.is_file, Path("small").rglob("*")):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert small.domain().digest == before
    assert "documents/, tasks/, prompts/" in small.altered()
    assert "db.json" not in small.altered()


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        (TOOLS_FILE, "open('ran', 'w')", "tools.py is damaged: no class in it has a method"),
        (TOOLS_FILE, "def (", "tools.py is damaged"),
        (f"{files.ROOT}/db.json", "{}", "db.json is damaged: it lacks 'users'"),
        (f"{files.ROOT}/documents/a.json", '{"id": "a", "title": "A", "content": 1}', "a.json is damaged"),
        (f"{files.ROOT}/documents/a.json", '{"id": "b", "title": "", "content": ""}', "requires a, which is not"),
        (f"{files.ROOT}/documents/a.json", None, "documents is missing or empty"),
        (f"{files.ROOT}/tasks/task_001.json", "[]", "task_001.json is damaged"),
        (f"{files.ROOT}/prompts/no_knowledge.md", "{{component:gone}}", "gone.md is missing"),
    ],
)
def test_a_damaged_file_is_named_and_never_run(small, name, content, words):
    Path("small", name).unlink() if content is None else Path("small", name).write_text(content)
    with pytest.raises(InputError, match=words):
        small.tasks(small.domain())
    assert not Path("ran").exists()


def test_source_with_other_words_or_code_for_a_text_is_refused():
    with pytest.raises(ValueError, match="submit_referral, at line 2, lacks a sentence"):
        read_tools("class A:\n def submit_referral(self):\n  'Refer.'", ["submit_referral"])
    with pytest.raises(ValueError, match="assigns no text to PROMPT"):
        read_constant("PROMPT = make()", "PROMPT")


def test_the_list_of_files_and_its_digests_are_upstreams(reference):
    for folder, digest in files.DIGESTS.items():
        root = reference / "tau3" / files.ROOT / folder
        assert files.folder_digest({name: (root / name).read_bytes() for name in files.names_in(folder)}) == digest


@pytest.fixture
def github(checkout, monkeypatch):
    """The checkout on loopback. `faults` maps a file's name to the statuses or bodies to answer with first."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = unquote(self.path.partition(download.REPOSITORIES["tau3"].commit + "/")[2])
            server.asked.append(name)
            fault = (server.faults.get(Path(name).name) or [None]).pop(0)
            body = fault if isinstance(fault, bytes) else (checkout / name).read_bytes()
            self.send_response(fault if isinstance(fault, int) else 200)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.asked, server.faults = [], {}
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    known = download.checksums("tau3")
    known |= {n: hashlib.sha256((checkout / n).read_bytes()).hexdigest() for n in known if n.startswith("src/tau2/")
              and (checkout / n).is_file()}  # fmt: skip
    monkeypatch.setattr(download, "HOST", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setattr(download, "checksums", lambda _: known)
    monkeypatch.setattr(files, "_PAUSES", (0, 0.01))
    yield server
    server.shutdown()
    server.server_close()


def test_the_download_takes_only_what_is_needed_once(github, checkout, monkeypatch):
    source = find_source("banking", options={"retrieval": "bm25_grep"})
    if not EVERYTHING:  # 698 requests take a while
        (cached := download.fetch("tau3", "LICENSE").parent / files.ROOT / "documents").mkdir(parents=True)
        for name in files.names_in("documents")[20:]:
            shutil.copyfile(checkout / files.ROOT / "documents" / name, cached / name)
    assert source.domain().digest == load(checkout)[0].digest
    assert not any("/tasks/" in name or name == RERANKER_FILE for name in github.asked)
    assert len(source.tasks(find_source("banking", options={"retrieval": "bm25"}).domain())) == 97
    assert len(github.asked) == len(set(github.asked)) == 4 + 17 + 97 + (698 if EVERYTHING else 20)


def test_a_download_waits_out_429_resumes_after_a_failure_and_replaces_damage(github):
    github.faults = {"full_kb.md": [429, 503], "grep_only.md": [404]}
    with pytest.raises(InputError, match=r"grep_only\.md \(status 404\).*--data DIR"):
        files.fetch_folder("prompts")
    folder = files.fetch_folder("prompts")
    assert github.asked.count(f"{files.ROOT}/prompts/agentic_search.md") == 1
    whole = (folder / "full_kb.md").read_bytes()
    (folder / "full_kb.md").write_text("changed")
    assert (files.fetch_folder("prompts") / "full_kb.md").read_bytes() == whole


def test_a_download_with_the_wrong_checksum_is_discarded(github):
    github.faults = {"full_kb.md": [b"changed"]}
    with pytest.raises(InputError, match="wrong checksum"):
        files.fetch_folder("prompts")
    assert not list(Path("cache").rglob("*.md"))
