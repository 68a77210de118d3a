"""Each domain's real episodes in a browser, by keyboard and on a phone."""

import pytest

from support.commands import EVERYTHING, episodes, harness, require
from support.reports import fits, says, wait_for_episode
from tau_harness.results.runfile import read_run
from tau_server.log import CALLS


def read_by_keyboard(visit, path):
    """Open a run's longest episode from the grid on a phone, check it against the log, and return both."""
    episode = max(episodes(path), key=lambda one: len(one.log))
    with read_run(path) as run:
        task = run.tasks[episode.task]
    name = task.short_id or task.id
    page = visit(path, width=390, height=844, scheme="dark")
    assert fits(page)
    page.fill("[name=search]", task.id)
    says(page, "#matches", "in 1 task")
    page.focus("[type=reset]")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    wait_for_episode(page, name, 0)
    assert page.url.endswith(f"task={name}&trial=0")
    assert page.locator(".position").all_inner_texts() == [str(step) for step in range(len(episode.log))]
    for kind in CALLS:
        assert page.locator(f".step.{kind} .name").all_inner_texts() == [e.name for e in episode.log if e.kind == kind]
    assert fits(page)
    page.keyboard.press("End")
    page.wait_for_function("() => document.querySelector('.step.end').getBoundingClientRect().bottom <= innerHeight")
    page.press("[data-pane=evidence]", "Enter")
    assert task.instruction.split("\n")[0] in page.locator("#evidence").text_content()
    assert page.is_visible("#evidence")
    return page, episode


@pytest.mark.parametrize(
    "options", ["retail --flaky 0.3", "airline", "telecom", "retail --suite hard --agent oracle"], ids=str
)
def test_a_generated_suite_can_be_read(visit, tmp_path, options):
    if "hard" in options:
        require(EVERYTHING, "needs TAU_TEST_EVERYTHING, as its tasks are slow to generate")
    assert harness("--server", *options.split(), "--limit", 2, "-k", 1, "--out", "run.db").status == 0
    page, episode = read_by_keyboard(visit, tmp_path / "run.db")
    assert page.locator(".step.injected").count() == sum(bool(event.injected) for event in episode.log)
    assert bool(page.locator(".step.customer_call").count()) == ("telecom" in options)


def test_sierras_telecom_tasks_go_by_their_short_ids(visit, reference, tmp_path):
    options = ("--server", "telecom", "--suite", "tau3", "--data", reference / "tau3", "--agent", "null")
    assert harness(*options, "--limit", 2, "-k", 1, "--out", "run.db").status == 0
    page, episode = read_by_keyboard(visit, tmp_path / "run.db")
    assert episode.task in page.inner_text("#evidence")
    assert episode.task not in page.locator("main").text_content()
    assert "The database matches" not in page.inner_text("#evidence")


def test_banking_names_the_required_documents_that_were_never_seen(visit, reference, tmp_path):
    options = ("--server", "banking", "--retrieval", "bm25", "--data", reference / "tau3", "--agent", "null")
    assert harness(*options, "--limit", 1, "-k", 1, "--out", "run.db").status == 0
    page, episode = read_by_keyboard(visit, tmp_path / "run.db")
    assert episode.documents.unseen[0] in page.inner_text("#reason")
    assert page.locator("#evidence .tag.bad").all_inner_texts() == ["never seen"] * len(episode.documents.unseen)
    assert "The agent made none." in page.inner_text("#evidence")
