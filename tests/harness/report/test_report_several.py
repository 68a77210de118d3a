"""The page for several runs."""

from pathlib import Path

import pytest

from support.commands import harness
from support.reports import MARKUP, SPELLED, fits, make_run, says
from tau_harness.config.settings import Settings
from tau_harness.report.several import letter
from tau_harness.results.runfile import new_run
from tau_harness.results.types import Usage
from tau_server.log import Event


def priced(name, trials, dollars, **more):
    def each(episode):
        log = [Event(kind="agent", text=f"{name} on {episode.task}, trial {episode.trial}.")]
        return {"log": log, "usage": {"agent": Usage(dollars=dollars), "user": Usage(dollars=1)}}

    return make_run(trials, name=name, each=each, task={"kind": "refund"}, **more)


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    priced(folder / "1.db", {"a": "PP", "b": "FP", "c": "FF", "d": "PP"}, 0.5)
    priced(folder / "2.db", {"x": "PF"}, None, identity={"domain": "airline"})
    priced(folder / "3.db", {"a": "PF", "b": "FF", "c": "PP", "d": "PP"}, 0.25, identity={"agent": "other"})
    return folder


def sides(page):
    return [Path(text).name for text in page.locator(".pane .step.agent .text").all_text_contents()]


def test_a_sweeps_page_has_the_scores_costs_and_changes_that_compare_gives(visit, sweep):
    page = visit(sweep)
    assert page.locator(".scores h2 bdi").all_inner_texts() == ["retail", "airline"]
    assert "not comparable" in page.inner_text("header .warn")
    assert page.locator(".run .figure b").all_inner_texts() == [
        *("62.5%", "50.0%", "$12.00", "62.5%", "50.0%", "$10.00", "50.0%", "0.0%", "unknown")
    ]
    printed = harness("compare", sweep / "1.db", sweep / "3.db").out
    assert [answer in printed for answer in page.locator(".answers dd").all_inner_texts()] == [True, True]
    assert page.locator(".lost .tally").all_inner_texts() == ["2/2 → 1/2", "1/2 → 0/2"]
    assert page.locator(".gained b").all_inner_texts() == ["Task c"]
    assert page.locator(".costs circle title").all_text_contents() == ["A: 62.5% for $0.50", "C: 62.5% for $0.25"]
    assert page.locator("#group-1 polyline").count() == 2
    assert "not drawn" in page.inner_text("#group-2")
    assert page.inner_text("#group-1 .kinds").split() == ["refund", "A", "62.5%", "of", "4", "C", "62.5%", "of", "4"]


def test_two_conversations_open_side_by_side_and_by_keyboard(visit, sweep):
    page = visit(sweep)
    page.focus(".lost a")
    page.keyboard.press("Enter")
    says(page, "#place", "1 of 2")
    assert sides(page) == ["1.db on a, trial 0.", "3.db on a, trial 1."]  # the pass, and the failure
    left, right = (page.locator(f"#{side} .pane").bounding_box() for side in ("left", "right"))
    assert (left["y"], left["x"] + left["width"] <= right["x"]) == (right["y"], True)
    page.keyboard.press("ArrowRight")
    says(page, "#place", "2 of 2")
    assert sides(page) == ["1.db on b, trial 1.", "3.db on b, trial 0."]
    page.click("#right .trials a >> nth=1")
    says(page, "#right", "on b, trial 1")
    assert page.url.endswith("#task=b&left=A.1&right=C.1")
    page.select_option("#right select", "A")
    says(page, "#right .pane", "1.db on b, trial 0")
    page.go_back()
    page.locator("dialog").wait_for(state="hidden")
    for link, problem in (("task=z", "No run has a task z"), ("task=a&right=B", "Run B has no task a")):
        page.evaluate("(link) => location.hash = link", link)
        says(page, "#problem", problem)


def test_a_phone_shows_one_side_at_a_time(visit, sweep):
    page = visit(sweep, link="#task=a", width=390, scheme="dark")
    says(page, "[data-pane=right]", "C, trial 1: failed")
    assert (page.is_visible("#left"), page.is_visible("#right"), fits(page)) == (False, True, True)
    page.click("[data-pane=left]")
    assert (page.is_visible("#left"), page.is_visible("#right")) == (True, False)
    page.set_viewport_size({"width": 844, "height": 390})
    assert page.locator("#left .pane").bounding_box()["height"] > 300


def test_warnings_come_first_unlike_runs_are_marked_and_text_stays_text(visit):
    said = lambda _: {"log": [Event(kind="agent", text=MARKUP)], "doubts": {"odd": MARKUP}}  # noqa: E731
    task = {"kind": MARKUP}
    runs = [
        make_run({MARKUP: "PP", "b": "PP"}, name="a.db", task=task),
        make_run(
            {MARKUP: "FF", "c": "PU"}, name="b.db", task=task, each=said, identity={"agent": MARKUP, "user": MARKUP}
        ),
        make_run({"b": "PP"}, name="c.db", task={"outputs": ["5"]}),
    ]
    page = visit(runs)
    assert page.inner_text("body").startswith("There is reason to doubt these scores.")
    first, second = page.locator(".incomplete li").all_text_contents()
    assert first == f"B, b.db: In 4 episodes: {SPELLED}"
    assert "It is incomplete" in second
    assert page.locator("#run-B .figure b").all_inner_texts() == ["bounds", "bounds", "not recorded"]
    cautions = page.locator(".caution").all_text_contents()
    for caution, words in zip(cautions, ("unlike in more", "tasks b", "tasks c", "Not comparable"), strict=True):
        assert words in caution
    page.click(".lost a")
    assert page.locator("#right .step .text").text_content() == SPELLED
    assert page.locator("img, u").count() == 0
    assert not {"\x1b", "\u202e"} & set(page.locator("html").text_content())


def test_where_the_page_goes_and_what_is_refused():
    first, second = (make_run({"a": "PF"}, name=f"runs/{name}.db") for name in "ab")
    assert harness("report", first, second).err == f"Wrote {Path('runs/comparison.html')}\n"
    with new_run(Settings(out=Path("runs/never-began.db")), "") as unstarted:
        pass
    assert harness("report", "runs", "--plots", "plots").status == 0
    assert "Left out:" in Path("runs/report.html").read_text(encoding="utf-8")
    assert [path.name for path in Path("plots").iterdir()] == ["curves-A.svg"]
    assert harness("report", first, unstarted).refused("stopped before its first episode")
    assert harness("report", first, "absent.db").refused("no run file")
    assert harness("report", "plots").refused("no run file")
    assert harness("report").refused("No run was given")


def test_every_run_has_its_own_letter():
    assert [letter(position) for position in (0, 25, 26, 51, 52)] == ["A", "Z", "AA", "AZ", "BA"]
