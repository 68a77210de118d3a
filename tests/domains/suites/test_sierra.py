"""Reading and downloading Sierra's releases. Without the reference data, our own records stand in for theirs."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from support.commands import builtin, harness
from tau_domains.catalog import find_source
from tau_domains.errors import InputError
from tau_domains.suites import download
from tau_domains.suites.sierra_tasks import from_tau3, literal, tau1_nodes

RETAIL = "tau_bench/envs/retail"


def as_module(tasks):
    def call(name, fields):
        return f"{name}({', '.join(f'{key}={value}' for key, value in fields.items())})"

    def task(raw):
        actions = [call("Action", {key: repr(value) for key, value in a.items()}) for a in raw["actions"]]
        fields = {key: repr(value) for key, value in {"annotator": "0", **raw}.items()}
        return call("Task", {**fields, "actions": f"[{', '.join(actions)}]"})

    return "from tau_bench.types import Task, Action\n\nTASKS_TEST = [\n" + ",\n".join(map(task, tasks)) + "\n]\n"


@pytest.fixture
def checkout():
    domain, tasks = builtin()
    actions = [{"name": action.name, "kwargs": action.arguments} for action in tasks[0].actions]
    module = as_module([{"user_id": tasks[0].customer, "instruction": "Be brief.", "actions": actions, "outputs": []}])
    files = {f"{RETAIL}/data/{table}.json": json.dumps(records) for table, records in domain.tables.items()}
    files |= {f"{RETAIL}/wiki.md": "Be kind.\nBe fair.\n", f"{RETAIL}/tasks_test.py": module, "LICENSE": "MIT"}
    for name, text in files.items():
        (path := Path("checkout", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return Path("checkout")


def run_oracle(*flags):
    return harness("--suite", "tau1", "--agent", "oracle", "--json", *flags)


def test_a_checkout_with_tasks_as_python_runs(checkout):
    assert run_oracle("--data", checkout).json["passed"] == 1


def test_a_checkout_that_is_not_the_pinned_one_is_named(checkout, monkeypatch):
    assert "orders.json" in run_oracle("--data", checkout).err
    pinned = {f"{RETAIL}/wiki.md": hashlib.sha256(b"Be kind.\nBe fair.\n").hexdigest()}
    monkeypatch.setattr(download, "checksums", lambda _suite: pinned)
    (checkout / RETAIL / "wiki.md").write_bytes(b"\xef\xbb\xbfBe kind.\r\nBe fair.\r\n")
    assert "have been changed" not in run_oracle("--data", checkout).err


def test_a_checkout_saved_on_windows_reads_the_same(checkout):
    before = find_source("retail", "tau1", checkout).domain().digest
    for path in filter(Path.is_file, checkout.rglob("*")):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert find_source("retail", "tau1", checkout).domain().digest == before
    assert run_oracle("--data", checkout).json["passed"] == 1


def test_a_task_file_is_never_run(checkout):
    (checkout / RETAIL / "tasks_test.py").write_text("TASKS = [Task(user_id=open('ran', 'w'))]")
    assert run_oracle("--data", checkout).refused("tasks_test.py", "line 1 holds code")
    assert not Path("ran").exists()


@pytest.mark.parametrize("damage", ['{"#W1": {"order_id"', "[]", '{"#W1": {"order_id": "#W1"}}', "", None])
def test_a_damaged_checkout_is_named_and_leaves_no_run(checkout, damage):
    path = checkout / RETAIL / "data/orders.json"
    path.unlink() if damage is None else path.write_text(damage)
    assert run_oracle("--data", checkout).refused("orders.json", "--data")
    assert not list(Path("runs").iterdir())


def test_a_missing_checkout_and_an_unknown_split_are_named(checkout):
    assert run_oracle("--data", "nowhere").refused("nowhere", "sierra-research/tau-bench")
    assert run_oracle("--data", checkout, "--split", "base").refused("'base'", "test, dev, train")


def test_a_real_agent_cannot_meet_the_scripted_user_on_a_suite_without_scripts(checkout):
    assert harness("--suite", "tau1", "--data", checkout, "--agent", "openai/gpt-4o").refused("no script", "--user")


def test_a_tau3_scenario_is_laid_out_as_upstream_lays_it_out():
    told = {"domain": "retail", "reason_for_call": "One.\n\nTwo.", "known_info": None, "task_instructions": "Go."}
    task = from_tau3({"id": "0", "user_scenario": {"instructions": told}, "evaluation_criteria": None})
    lines = ["Instructions:", "\tDomain: retail", "\tReason for call:", "\t\tOne.", "", "\t\tTwo."]
    assert task.instruction.split("\n") == [*lines, "\tTask instructions:", "\t\tGo."]
    assert task.graded == ["state", "outputs"]


@pytest.fixture
def github(checkout, monkeypatch):
    """The checkout, served on loopback. Set `fault` to spoil the orders."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.partition(download.REPOSITORIES["tau1"].commit + "/")[2]
            server.asked.append(name)
            body, fault = (checkout / name).read_bytes(), name.endswith("orders.json") and server.fault
            self.send_response(404 if fault == "gone" else 200)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write({"cut": body[:1000], "corrupt": body[::-1]}.get(fault, body))

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.asked, server.fault = [], None
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    files = {p.relative_to(checkout).as_posix(): p.read_bytes() for p in checkout.rglob("*") if p.is_file()}
    monkeypatch.setattr(download, "HOST", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setattr(download, "checksums", lambda _: {n: hashlib.sha256(b).hexdigest() for n, b in files.items()})
    yield server
    server.shutdown()
    server.server_close()


def test_without_a_checkout_the_files_are_downloaded_once_with_credit(github):
    first = run_oracle()
    assert first.json["passed"] == 1
    assert "Sierra" in first.err
    assert "MIT licence" in first.err
    assert run_oracle().json["passed"] == 1
    assert len(github.asked) == len(set(github.asked)) == 6


def test_a_cached_file_that_was_damaged_is_fetched_again(github):
    run_oracle()
    next(Path("cache").rglob("users.json")).write_text("{}")
    assert run_oracle().json["passed"] == 1
    assert github.asked.count(f"{RETAIL}/data/users.json") == 2


@pytest.mark.parametrize("fault", ["cut", "corrupt", "gone"])
def test_a_bad_download_leaves_nothing_behind(github, fault):
    github.fault = fault
    with pytest.raises(InputError, match=r"orders\.json.*--data DIR"):
        find_source("retail", "tau1").domain()
    kept = {path.name for path in Path("cache").rglob("*") if path.is_file()}
    assert kept == {"LICENSE", "wiki.md", "products.json", "users.json"}


def test_offline_the_message_says_how_to_use_a_checkout(github):
    github.shutdown()
    github.server_close()
    assert run_oracle().refused("Could not download", "--data DIR")


@pytest.mark.parametrize(
    ("scheme", "words"), [("socks5", "SOCKS"), ("http", "refused"), ("sock", "unsupported scheme")]
)
def test_a_proxy_that_fails_is_named_as_the_cause(github, monkeypatch, scheme, words):
    github.shutdown()
    github.server_close()
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", f"{scheme}://ada:hunter2@127.0.0.1:{github.server_port}")
    done = run_oracle()
    assert done.refused("Could not download", "proxy")
    assert words in done.err or (scheme == "socks5" and "refused" in done.err)  # with PySocks it gets further
    assert "checksum" not in done.err and "hunter2" not in done.err


@pytest.mark.parametrize("suite", ["tau1", "tau3"])
def test_the_checksums_are_those_of_sierras_files(reference, suite):
    words = (".py", "few_shot.jsonl")  # not in the reference data, so they are checked against a real checkout
    known = {name: digest for name, digest in download.checksums(suite).items() if not name.endswith(words)}
    assert len(known) >= 9
    assert known == {name: hashlib.sha256((reference / suite / name).read_bytes()).hexdigest() for name in known}


def test_every_real_task_survives_being_written_as_python(reference):
    for path in (reference / "tau1").rglob("tasks_*.json"):
        tasks = json.loads(path.read_text())
        assert list(map(literal, tau1_nodes(as_module(tasks)))) == [{"annotator": "0", **task} for task in tasks]


@pytest.mark.parametrize(
    ("name", "suite", "tasks", "null", "oracle"),
    [("retail", "tau1", 115, 7, 115), ("retail", "tau3", 114, 6, 74), ("airline", "tau1", 50, 19, 50),
     ("airline", "tau3", 50, 23, 50)],
)  # fmt: skip
def test_calibration_on_the_real_tasks(reference, name, suite, tasks, null, oracle):
    flags = ("--server", name, "--suite", suite, "--data", reference / suite, "--json")
    nothing, everything = harness(*flags, "--agent", "null").json, harness(*flags, "--agent", "oracle")
    assert (nothing["tasks"], nothing["passed"], nothing["floor"]) == (tasks, null, null / tasks)
    assert everything.json["passed"] == everything.json["scored"] == oracle
    assert everything.status == (0 if oracle == tasks else 3)
    assert ("--judge" in everything.err) == (oracle < tasks)
