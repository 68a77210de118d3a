import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

from support.commands import builtin, episodes, harness
from support.reports import MARKUP, SPELLED, focused, listed, make_run, says, wait_for_episode
from tau_domains.task import Action
from tau_harness.analysis.summary import summarise
from tau_harness.report.figures import Figures, Spread
from tau_harness.report.plots import save_curves
from tau_harness.results.runfile import read_run
from tau_harness.results.types import Diagnosis, Difference, Finding, Judgement, Usage, Verdict
from tau_server.log import Event


def figures_of(path):
    with read_run(path) as run:
        return Figures(run)


def svg_text(path):
    return " ".join(ET.parse(path).getroot().itertext())


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """A real run on builtin, whose step limit lets only the shortest conversations pass."""
    path = tmp_path_factory.mktemp("report") / "played.db"
    assert harness("--limit", 30, "-k", 2, "--max-steps", 10, "--out", path).status == 0
    return path


def test_the_report_goes_beside_the_run_and_can_be_written_again():
    run = make_run({"a": "PF"}, name="runs/one.db")
    assert harness("report", run) == (0, "", f"Wrote {Path('runs/one.html')}\n")
    first = Path("runs/one.html").read_bytes()
    assert harness("report", run).status == 0
    assert Path("runs/one.html").read_bytes() == first


@pytest.mark.parametrize("taken", ["run.html", "plots/curves.svg"])
def test_a_file_that_is_not_ours_is_kept_and_nothing_is_written(taken):
    run = make_run({"a": "PF"})
    Path("plots").mkdir()
    Path(taken).write_text("mine")
    assert harness("report", run, "--plots", "plots").refused(Path(taken).name, "not a report")
    assert Path(taken).read_text() == "mine"
    assert [*Path().glob("*.html"), *Path("plots").iterdir()] == [Path(taken)]


def test_bad_input_gets_one_line():
    run = make_run({"a": "PF"})
    assert harness("report", "absent.db").refused("no run file")
    assert harness("report", run, "--out", run).refused("not a report")
    assert harness("report", run, "--out", ".").refused("not a report")
    assert harness("report", run, "--out", run / "below.html").refused("Cannot write")
    assert harness("report", run, "--plot-format", "png").refused("--plots")


@pytest.mark.parametrize(("kind", "start"), [("svg", b"<?xml"), ("png", b"\x89PNG")])
def test_plots_are_saved_and_can_be_saved_again(kind, start):
    run = make_run({"a": "PF", "b": "PP"})
    for _ in range(2):
        assert harness("report", run, "--plots", "plots", "--plot-format", kind).status == 0
    saved = {path.name: path.read_bytes()[: len(start)] for path in Path("plots").iterdir()}
    assert saved == {f"curves.{kind}": start, f"by-number-of-writes.{kind}": start}


def test_overlaid_curves_name_each_run_as_text_and_mark_an_incomplete_one():
    summaries = []
    for name, letters, agent in (("a.db", "PF", "$\\frac{$ <u>\x1b 模型"), ("b.db", "PU", "oracle")):
        with read_run(make_run({"a": letters}, name=name, identity={"agent": agent})) as run:
            summaries.append(summarise(run))
    save_curves(summaries, Path("both.svg"))
    text = svg_text("both.svg")
    assert "$\\frac{$ <u>\\x1b 模型 · a.db" in text
    assert "oracle (calibration), INCOMPLETE: bounds only · b.db" in text


def test_success_is_broken_down_by_writes_and_persona():
    actions = [Action(name="get_order_details"), Action(name="cancel_pending_order")]
    personas = lambda episode: {"persona": ("terse", "formal")[episode.trial]}  # noqa: E731
    found = figures_of(make_run({"a": "PF", "b": "PP"}, task={"actions": actions}, each=personas)).breakdowns
    assert {name: [(g.label, g.tasks, g.success.value) for g in groups] for name, groups in found.items()} == {
        "number of writes": [("1 write", 2, 0.75)],
        "persona": [("formal", 2, 0.5), ("terse", 2, 1)],
    }


@pytest.mark.parametrize(("writes", "label"), [(3, "3 writes"), (7, "4 to 7 writes"), (12, "8 to 15 writes")])
def test_long_tasks_are_grouped_by_ranges_of_writes(writes, label):
    run = make_run({"a": "P"}, task={"actions": [Action(name="cancel_pending_order")] * writes})
    assert [group.label for group in figures_of(run).breakdowns["number of writes"]] == [label]


def test_a_finished_group_of_an_incomplete_run_has_bounds_too():
    groups = figures_of(make_run({"a": "PU"}, each=lambda episode: {"persona": "ab"[episode.trial]})).breakdowns
    assert [group.success for group in groups["persona"]] == [(1, None, 0, 1), (1, None, 1, 1)]


@pytest.mark.parametrize("values", [[3], [0, 1], list(range(100)), [0.1, 0.25, 7.5], [0.5, 0.5], [-1e300, 1e300]])
def test_a_histogram_holds_every_episode_once(values):
    bins = Spread("", str, values, values[:1]).bins
    assert len(bins) <= 20
    assert [sum(side) for side in zip(*bins, strict=True)] == [len(values), 1]


def test_an_incomplete_run_says_so_first_and_has_only_bounds(visit):
    page = visit(make_run({"a": "PU", "b": "F"}))
    assert page.inner_text("body").startswith("This run is incomplete")
    assert page.locator(".tile.bounds .value").all_inner_texts() == ["25.0% to 75.0%", "0.0% to 50.0%"]
    assert "25.0% to 75.0%" in page.inner_text("#by-number-of-writes")
    assert page.locator(".curves polyline, .curves circle, .groups .value").count() == 0
    assert sorted(page.locator("#grid .cell").all_inner_texts()) == sorted("✓?✕–")


def test_a_run_that_stops_on_failure_shows_only_what_stays_unbiased(visit):
    run = make_run({"a": "PPPP", "b": "F"}, stop_on_fail=True, each=lambda episode: {"steps": 1 + 50 * episode.trial})
    page = visit(run)
    assert "pass@" not in page.locator("main").text_content()
    assert "50.0%" in page.inner_text("#by-number-of-writes")
    assert page.locator(".spread dd").all_inner_texts() == ["1", "1", "1"]
    assert page.get_by_label("skipped").count() == 3


def test_what_is_absent_is_left_out_and_an_unpriced_cost_is_unknown(visit):
    usage = lambda episode: {"usage": {"agent": Usage(dollars=None if episode.trial else 0.5)}}  # noqa: E731
    page = visit(make_run({"a": "PF"}, each=usage, identity={"agent": "null"}))
    titles = page.locator("#breakdowns h3").all_inner_texts()
    assert titles == ["Success by number of writes", "Agent’s messages and calls per episode", "Total cost unknown"]
    assert "$" not in page.inner_text("main")
    assert "Calibration agent" in page.inner_text("header")


def test_the_worst_failure_opens_at_its_first_wrong_step(visit, played):
    page = visit(played)
    assert "not comparable with Sierra" in page.inner_text("header")
    page.locator("#worst a").first.click()
    page.locator("dialog[open]").wait_for()
    episode = next(e for e in episodes(played) if page.url.endswith(f"#task={e.task}&trial={e.trial}"))
    assert all(e.outcome == "failed" for e in episodes(played) if e.task == episode.task)
    assert episode.cause.detail in page.inner_text("#reason")
    step, pane = page.locator(f".wrong[data-step='{episode.cause.step}']"), page.locator("#conversation")
    assert 0 <= step.bounding_box()["y"] - pane.bounding_box()["y"] < pane.bounding_box()["height"]
    task = next(task for task in builtin()[1] if task.id == episode.task)
    for text in (task.instruction, *(action.name for action in task.actions)):
        assert text in page.locator("#evidence").text_content()
    page.go_back()
    page.locator("dialog").wait_for(state="hidden")


def test_choosing_a_cause_filters_the_grid_to_its_episodes(visit, played):
    page = visit(played)
    page.click("#causes [value=limit_reached]")
    wanted = [e for e in episodes(played) if e.cause and e.cause.kind == "limit_reached"]
    assert page.inner_text("#matches").startswith(f"{len(wanted)} episodes in {len({e.task for e in wanted})} tasks")
    assert "Limit reached" in focused(page)


@pytest.mark.parametrize(("width", "scheme", "light"), [(1366, "light", True), (390, "dark", False)])
def test_it_fits_the_screen_and_follows_the_theme(visit, played, width, scheme, light):
    page = visit(played, width=width, scheme=scheme)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert (page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] > 128")) is light
    page.locator("#worst a").first.click()
    page.locator(".wrong").wait_for()
    assert page.evaluate("[...document.querySelectorAll('.panes > *')].every((p) => p.scrollWidth <= p.clientWidth)")


def test_the_grid_is_one_tab_stop_and_the_keyboard_reaches_every_page_and_episode(visit):
    page = visit(make_run({f"t{n}": "PP" if n else "FP" for n in range(60)}))
    page.focus("[type=reset]")
    page.keyboard.press("Tab")
    assert focused(page) == "Task t0, trial 0: failed"
    for key in ("ArrowRight", "ArrowDown", "PageDown", "Enter"):
        page.keyboard.press(key)
    wait_for_episode(page, "t26", 1)
    page.keyboard.press("ArrowRight")
    wait_for_episode(page, "t27", 0)
    page.keyboard.press("Escape")
    page.locator(":focus[aria-label='Task t27, trial 0: passed']").wait_for()
    assert "#" not in page.url
    page.keyboard.press("Control+End")
    assert focused(page) == "Task t59, trial 1: passed"
    assert len(listed(page)) == 10
    page.keyboard.press("Tab")
    assert page.inner_text(":focus") == "Previous page"


def test_search_finds_a_task_and_says_when_nothing_matches(visit):
    page = visit(make_run({"1": "PP", "10": "FP", "b": "FF"}), link="#task=gone&trial=9")
    assert listed(page) == ["b", "10", "1"]
    page.fill("[name=search]", "1")
    assert listed(page) == ["1"]
    page.select_option("[name=show]", "failed")
    assert page.inner_text("#matches") == "No episode matches these filters."


def test_values_are_shown_exactly_and_long_results_unfold_indented(visit):
    result = '{"9": 250.0, "1": [12345678901234567890, {}], "note": "a, \\"b\\": {' + "c" * 200 + '"}'
    log = [Event(kind="call", name="get_order_details", arguments={}, text=result)]
    verdict = Verdict(outcome="failed", differences=[Difference(table="t", key="k", field="f", expected=5, actual=5.0)])
    page = visit(make_run({"a": "F"}, each=lambda _: {"log": log, "verdict": verdict}), link="#task=a&trial=0")
    wait_for_episode(page, "a", 0)
    assert page.locator(".differences td").all_inner_texts() == ["5", "5.0"]
    page.click(".result summary")
    assert page.inner_text(".result pre").splitlines()[1:7] == [
        '  "9": 250.0,',
        '  "1": [',
        "    12345678901234567890,",
        "    {}",
        "  ],",
        '  "note": "a, \\"b\\": {' + "c" * 200 + '"',
    ]


def test_markup_and_control_characters_stay_text_everywhere(visit):
    text = MARKUP
    log = [Event(kind=kind, text=text) for kind in ("customer", "agent", "turn")]
    log += [Event(kind="call", name=text, arguments={text: text}, text=text)]
    log += [Event(kind="end", ending="agent_error", text=text)]
    difference = Difference(table=text, key=text, field=text, actual=text)
    fields = {
        "log": log,
        "verdict": Verdict(outcome="failed", reasons=[text], differences=[difference]),
        "strict": Verdict(outcome="passed"),
        "disagreement": [text],
        "cause": Finding(kind="wrong_argument", detail=text, step=3),
        "findings": [Finding(kind="forbidden_write", detail=text, step=3)],
        "judgements": [Judgement(assertion=text, met=False, reasoning=text)],
        "diagnosis": Diagnosis(model=text, fault="user", reasoning=text, ratings={text: 2}),
        "metrics": {text: 0.25},
        **dict.fromkeys(["persona", "output"], text),
    }
    task = {"instruction": text, "kind": text, "outputs": [text]}
    run = make_run({text: "F"}, each=lambda _: fields, task=task, identity={"agent": text, "user": text})
    page = visit(run)
    assert page.title().startswith(SPELLED)
    for card in ("#worst", "#strict", "#faults", "#grid"):
        assert SPELLED in page.locator(card).text_content()
    labels = page.locator(".spread h3").all_text_contents()[1:]
    assert labels == [f"{SPELLED} your metric", f"{SPELLED} model-labelled, 1 to 5"]
    page.click("#worst a")
    assert page.locator(".step.agent .text").text_content() == SPELLED
    assert "Diagnosis model-labelled" in page.inner_text("#evidence")
    assert page.locator("img, u").count() == 0
    assert not {"\x1b", "\u202e"} & set(page.locator("html").text_content())
    assert harness("report", run, "--plots", "plots").status == 0
    assert SPELLED[:30] in svg_text("plots/by-kind-of-task.svg")


def test_the_security_policy_stops_a_script_that_is_not_ours(browser):
    assert harness("report", make_run({"a": "P"})).status == 0
    report = Path("run.html").resolve()
    added = "<script>document.title = 'ran'</script></body>"
    report.write_text(report.read_text(encoding="utf-8").replace("</body>", added), encoding="utf-8")
    with browser.new_page() as page:
        page.goto(report.as_uri())
        assert listed(page) == ["a"]
        assert page.title() != "ran"


def test_the_recorded_airline_run_has_its_scores_credit_floor_and_stricter_verdict(visit, reference):
    recording = reference / "tau1/historical_trajectories/gpt-4o-airline.json"
    summary = harness("replay", recording, "--data", reference / "tau1", "--out", "run.db", "--json").json
    page = visit("run.db")
    assert page.locator(".tile .value").all_inner_texts()[:4] == ["42.0%", "20.0%", "72.0%", "38.0%"]
    assert "© 2024 Sierra" in page.inner_text("header")
    assert page.locator(".spread h3").all_inner_texts() == ["Agent’s messages and calls per episode"]
    page.select_option("[name=show]", "floor")
    assert page.locator("#grid").get_by_text("doing nothing passes").count() == 19
    page.click("#strict button")
    assert page.locator("#grid .cell:not(.faded)").count() == sum(summary["strict_disagreements"].values())
    page.keyboard.press("Enter")
    page.locator("dialog[open]").wait_for()
    episode = next(e for e in episodes("run.db") if page.url.endswith(f"#show=strict&task={e.task}&trial={e.trial}"))
    assert episode.disagreement[0] in page.inner_text("#evidence")
    assert page.locator(".step.customer .text").first.text_content() == episode.log[0].text
    page.keyboard.press("Escape")
    page.locator("dialog").wait_for(state="hidden")
    page.select_option("[name=show]", "")
    page.fill("[name=search]", "insurance")
    says(page, "#matches", " episodes in ")
    texts = [
        [(e.text if e.kind != "call" or e.status != "ok" else "") + str(e.arguments) for e in one.log]
        for one in episodes("run.db")
    ]
    having = sum(
        "insurance" in " ".join([*text, str(one.cause)]).lower()
        for text, one in zip(texts, episodes("run.db"), strict=True)
    )
    assert int(page.inner_text("#matches").split()[0]) == having >= 124
