"""One run's page as a reader uses it: search, filters, links, the keyboard and a phone."""

import json
from pathlib import Path

import pytest

from support.commands import harness
from support.reports import fits, make_run, says, wait_for_episode
from tau_harness.report.figures import Figures
from tau_harness.report.payload import _unescaped
from tau_harness.results.runfile import read_run
from tau_harness.results.types import DocumentsSeen, Finding, SearchMade, Usage
from tau_server.log import Event


def varied(episode):
    """Task `a` fails in two ways, and only its last trial speaks of insurance."""
    last = (episode.task, episode.trial) == ("a", 2)
    log = [Event(kind="client"), Event(kind="customer", text="Hello."), Event(kind="turn", calls=1)]
    log += [Event(kind="call", name="get_user_details", arguments={"user_id": "u1"}, text='{"name": "Jos\\u00e9"}')]
    log += [Event(kind=("agent", "customer")[n % 2], text=f"Line {n}.") for n in range(40)]
    log += [Event(kind="agent", text="Travel\nInsurance (full) is $30." if last else "Bye.")]
    log += [Event(kind="end", ending="customer_left")]
    kind, detail = ("limit_reached", "It ran on.") if last else ("wrong_argument", "A wrong card.")
    return {
        "log": log,
        "steps": 22,
        "cause": Finding(kind=kind, detail=detail, step=3) if episode.outcome == "failed" else None,
        "findings": [Finding(kind="forbidden_write", detail="It was past the deadline.", step=30)]
        if episode.trial
        else [],
    }


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return make_run({"a": "FFF", "b": "PFP", "c": "PPP"}, name=tmp_path_factory.mktemp("run") / "run.db", each=varied)


def in_view(page, selector):
    part, pane = page.locator(selector).first.bounding_box(), page.locator("#conversation").bounding_box()
    return 0 <= part["y"] - pane["y"] < pane["height"]


def closed(page):
    page.locator("dialog").wait_for(state="hidden")


def test_search_covers_each_episodes_own_conversation_reason_and_findings(visit, run):
    page = visit(run)
    for words, found in (
        ("wrong CARD", "3 episodes in 2 tasks"),
        ("past the deadline", "6 episodes in 3 tasks"),
        ("get_user_details", "9 episodes in 3 tasks"),
        ("José", "No episode"),
        ("travel insurance (full", "1 episode in 1 task"),
    ):
        page.fill("[name=search]", words)
        says(page, "#matches", found)
    assert page.inner_text("#grid mark") == "Travel Insurance (full"
    page.click("#grid a:not(.faded)")
    wait_for_episode(page, "a", 2)
    assert in_view(page, "#conversation mark")
    page.go_back()
    page.fill("[name=search]", "José")
    page.check("[name=results]")
    says(page, "#matches", "9 episodes")


def test_back_closes_an_episode_that_was_opened_by_a_link_and_no_entry_is_dead(visit, run):
    page = visit(run, link="#task=b&trial=1")
    wait_for_episode(page, "b", 1)
    page.reload()
    wait_for_episode(page, "b", 1)
    page.go_back()
    closed(page)
    assert page.url.endswith(".html")
    for close in (lambda: page.keyboard.press("Escape"), lambda: page.click("#episode-close")):
        page.click("#worst a")
        wait_for_episode(page, "a", 0)
        page.keyboard.press("ArrowRight")
        wait_for_episode(page, "a", 1)
        page.evaluate("location.hash = 'task=c'")  # as when a link is pasted
        wait_for_episode(page, "c", 0)
        close()
        closed(page)
    page.click("nav a[href='#episodes']")
    page.go_back()
    assert page.url == "about:blank"


def test_filters_are_in_the_link_combine_and_show_what_matched(visit, run):
    page = visit(run)
    page.select_option("[name=cause]", "limit_reached")
    assert page.locator("#grid .note").all_inner_texts() == ["Limit reached It ran on."]
    page.select_option("[name=cause]", "wrong_argument")
    page.select_option("[name=finding]", "forbidden_write")
    assert page.url.endswith("#cause=wrong_argument&finding=forbidden_write")
    page.goto("about:blank")
    for come_back in (page.go_back, page.reload):
        come_back()
        says(page, "#matches", "2 episodes in 2 tasks")
        assert page.input_value("[name=finding]") == "forbidden_write"
    captions = page.locator("#grid .note").first.locator("p").all_inner_texts()
    assert captions == ["Wrong argument A wrong card.", "Forbidden write It was past the deadline."]
    page.click("#grid a:not(.faded)")
    wait_for_episode(page, "a", 1)
    page.keyboard.press("ArrowRight")
    wait_for_episode(page, "b", 1)
    assert page.inner_text("#place") == "2 of 2"
    assert "past the deadline" in page.inner_text("#reason")
    assert in_view(page, ".remark.warn")
    page.keyboard.press("Escape")
    closed(page)
    page.click("[type=reset]")
    says(page, "#matches", "9 episodes")
    assert "#" not in page.url


def test_a_link_to_nothing_says_so_and_unplayed_episodes_are_listed(visit):
    page = visit(make_run({"a": "PU", "b": "F", "c": ""}), link="#task=999")
    assert page.inner_text("#problem") == "This run has no task 999."
    for link, problem in (
        ("task=a&trial=7", "Task a has no trial 7"),
        ("task=b&trial=1", "Trial 1 of task b has not been played"),
        ("task=c", "Task c has not been played"),
        ("cause=bad_luck", "cause=bad_luck fits nothing"),
    ):
        page.evaluate("(link) => location.hash = link", link)
        says(page, "#problem", problem)
    page.select_option("[name=show]", "unscored")
    assert page.is_hidden("#problem")
    assert page.inner_text("#matches") == "4 episodes in 3 tasks, with 3 not played yet."
    assert page.locator("#grid .note").all_inner_texts() == [
        "Not played yet",
        "Unscored It went wrong.",
        "Not played yet",
    ]


def test_a_causes_button_opens_as_many_as_it_says_when_tasks_stop_on_failure(visit):
    run = make_run({"a": "F", "b": "PF"}, stop_on_fail=True, each=varied)
    page = visit(run)
    assert page.inner_text("#causes .figure") == str(harness("show", run, "--json").json["causes"]["wrong_argument"])
    for card, found in (("#causes", "2 episodes"), ("#findings", "1 episode ")):
        assert page.inner_text(f"{card} .figure") == found[0]
        page.click(f"{card} button")
        says(page, "#matches", found)


@pytest.mark.parametrize(
    ("usage", "shown"),
    [
        ({}, "not recorded"),
        ({"agent": Usage(dollars=1.25), "user": Usage(dollars=0.25)}, "$3.00"),
        ({"agent": Usage(dollars=None)}, "unknown"),
        ({"user": Usage(dollars=0.25)}, "without the agent&#39;s"),
    ],
)
def test_the_top_has_the_model_the_cost_and_an_own_domains_name(usage, shown):
    identity = {"agent": "claude-code", "agent_model": "opus", "domain": "library"}
    harness("report", make_run({"a": "PF"}, each=lambda _: {"usage": usage}, identity=identity))
    top = Path("run.html").read_text(encoding="utf-8").split("<body>")[1].split('id="worst"')[0]
    assert shown in top.split('class="card tile cost')[1]
    assert '<h1><bdi>claude-code with opus</bdi> <span class="muted">on</span> <bdi>library</bdi>' in top
    assert "your own domain" in top
    assert "builtin" not in top


def test_the_worst_tasks_and_a_calibration_agents_findings_are_as_in_show():
    flagged = lambda episode: varied(episode) if episode.task == "d" else {}  # noqa: E731
    run = make_run({"a": "PF", "b": "FU", "c": "FF", "d": "FF"}, each=flagged, identity={"agent": "oracle"})
    with read_run(run) as opened:
        shown = Figures(opened)
    assert [row.task.id for row in shown.worst] == [
        one["task"] for one in harness("show", run, "--json").json["failing"]
    ]
    assert "Findings" not in harness("show", run).out
    harness("report", run)
    assert "forbidden_write" not in Path("run.html").read_text(encoding="utf-8")


def test_steps_are_numbered_as_in_show_with_none_skipped_and_results_are_readable(visit, run):
    page = visit(run, link="#task=a&trial=0")
    wait_for_episode(page, "a", 0)
    assert page.locator(".position").all_inner_texts() == [str(step) for step in range(46)]
    assert "   30 agent    Line 26." in harness("show", run, "a", 0).out
    assert "Line 26." in page.inner_text("[data-step='30']")
    assert "Steps" not in page.inner_text("#evidence")
    assert page.inner_text(".result") == '{"name": "José"}'


@pytest.mark.parametrize("value", ["José 模型 😀", "\\u00e9 \\é", '"\n\x1b', "\ud83d alone"])
def test_unescaping_a_result_keeps_its_meaning(value):
    shown = _unescaped(json.dumps([value, 250.0]))
    assert json.loads(shown) == [value, 250.0]
    assert shown.endswith("250.0]")
    assert all(letter in shown for letter in "é模😀" if letter in value)
    assert _unescaped("Not JSON: C:\\u00e9") == "Not JSON: C:\\u00e9"


def test_the_keyboard_scrolls_an_episode_and_only_a_click_on_the_backdrop_closes_it(visit, run):
    page = visit(run, link="#task=c&trial=0")
    wait_for_episode(page, "c", 0)
    page.keyboard.press("PageDown")
    page.wait_for_function("() => document.getElementById('conversation').scrollTop > 300")
    for start, end in (((900, 400), (5, 400)), ((5, 400), (900, 400))):
        page.mouse.move(*start)
        page.mouse.down()
        page.mouse.move(*end)
        page.mouse.up()
    page.keyboard.press("ArrowRight")
    wait_for_episode(page, "c", 1)
    page.mouse.click(5, 400)
    closed(page)


def test_a_phone_has_room_for_the_conversation_and_large_buttons_either_way_up(visit, run):
    page = visit(run, link="#task=a&trial=0", width=390, height=844)
    wait_for_episode(page, "a", 0)
    for width, height, least in ((390, 844, 500), (844, 390, 380), (667, 320, 310)):
        page.set_viewport_size({"width": width, "height": height})
        assert page.locator("#conversation").bounding_box()["height"] >= least
        sides = "(all) => all.flatMap((one) => [one.offsetWidth, one.offsetHeight])"
        assert min(page.locator("button:visible, select:visible, a.cell:visible").evaluate_all(sides)) >= 40
        assert fits(page)


def test_injected_failures_restarts_doubts_searches_and_the_customers_calls_are_marked(visit):
    def each(episode):
        log = [
            Event(kind="call", name="cancel_pending_order", arguments={}, text="Timed out.", injected=when)
            for when in ("before", "after")
        ]
        log += [
            Event(kind="customer_turn", text="Let me look."),
            Event(kind="customer_call", name="cancel_pending_order", arguments={}, text="Done."),
        ]
        log += [Event(kind="end", ending="agent_error", evidence="status 400")]
        made = SearchMade(step=0, tool="KB_search", query="<u>fees</u>", shown=["fees", "hours", "other"])
        seen = DocumentsSeen(searches=[made], unseen=["limits"], partly_seen=["hours"])
        return (
            {"log": log, "restarts": 1, "doubts": {"cut": "The prompt was cut."}, "documents": seen}
            if episode.trial
            else {}
        )

    page = visit(
        make_run({"a": "PF"}, each=each, identity={"flaky": 0.5}, task={"documents": ["fees", "hours", "limits"]})
    )
    assert page.inner_text("body").startswith("There is reason to doubt")
    for show, caption in (
        ("restarted", "Attempt 2"),
        ("doubted", "The prompt was cut."),
        ("unseen", "Never saw limits"),
        ("injected", "Injected"),
    ):
        page.select_option("[name=show]", show)
        assert page.inner_text("#matches").startswith("1 episode ")
        assert caption in page.inner_text("#grid .note")
    page.click("#grid a:not(.faded)")
    wait_for_episode(page, "a", 1)
    assert page.locator("#reason .tag").all_inner_texts() == ["attempt 2", "in doubt"]
    tags = page.locator(".step.injected .tag.warn").all_inner_texts()
    assert tags == ["injected: timed out, never run", "injected: run, but the answer was lost"]
    for kind in ("customer_turn", "customer_call"):
        assert "unseen by the agent" in page.inner_text(f".step.{kind}")
    assert page.locator(".step.customer_call .tag").count() == 0
    assert "Decided by: status 400." in page.inner_text(".step.end")
    assert "never saw 1 of 3 required documents: limits" in page.inner_text("#reason")
    for text in (
        "The prompt was cut.",
        "lost when its process was killed",
        "partly seen hours",
        "3 shown, 2 required",
        "<u>fees</u>",
    ):
        assert text in page.inner_text("#evidence")
