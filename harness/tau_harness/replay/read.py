"""Open a file of recorded conversations, find out its format, and hand it to that format's reader."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tau_domains.errors import InputError
from tau_domains.text_files import MEGABYTE, read_text
from tau_harness.replay import tau1, tau3
from tau_harness.replay.recording import Entry, Recorded, Recording
from tau_harness.results.runfile import is_run_file, read_run

MAX_BYTES = 2_000 * MEGABYTE


def read_recording(path: Path) -> Recording:
    """Read tau1's results, tau3's as a file or a folder, episodes of either as JSONL, or a run file."""
    if path.is_dir() and not (path / "results.json").exists():
        folder = path / "simulations" if (path / "simulations").is_dir() else path
        recording = tau3.read(path, {}, _files(folder, None))
    else:
        path = path / "results.json" if path.is_dir() else path
        if is_run_file(path):
            return _from_run(path)
        recording = _from_json(path)
    if all(not recorded.episode.log[:-1] for recorded in recording.episodes):
        first = f" {recording.unreadable[0]}" if recording.unreadable else ""
        raise InputError(f"{path} holds no conversation that can be read.{first} Check that it is a results file.")
    return recording


def _from_json(path: Path) -> Recording:
    text = read_text(path, MAX_BYTES)
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        if not isinstance(_parsed("", text.lstrip().partition("\n")[0]).content, dict):
            raise InputError(f"{path} is not valid JSON: {error}. If it was cut short, use an intact copy.") from None
        lines = enumerate(text.split("\n"), 1)
        return _from_episodes(path, [_parsed(f"Line {number}", line) for number, line in lines if line.strip()])
    if isinstance(content, dict) and ("tasks" in content or "simulations" in content):
        entries = _listed(content["simulations"]) if content.get("simulations") else None
        return tau3.read(path, content, entries or _files(path.parent / "simulations", content.get("simulation_index")))
    if isinstance(content, list) or (isinstance(content, dict) and ("traj" in content or "messages" in content)):
        return _from_episodes(path, _listed(content if isinstance(content, list) else [content]))
    raise InputError(f"{path} is not a results file. Give tau1's list of episodes, tau3's results, or a run file.")


def _from_episodes(path: Path, entries: list[Entry]) -> Recording:
    """Read episodes that come with no header, and so show their format only by their keys."""
    keys = {key for entry in entries if isinstance(entry.content, dict) for key in entry.content}
    if "traj" in keys or "messages" not in keys:
        return tau1.read(entries)
    if "task_id" not in keys:
        raise InputError(
            f"{path} holds chat messages with no task_id and no ending, which cannot be graded. "
            "Replay the run file itself, or its export with --format tau1 or tau3."
        )
    return tau3.read(path, {}, entries)


def _listed(episodes: Any) -> list[Entry]:
    return [Entry(f"Episode {i}", entry) for i, entry in enumerate(episodes if isinstance(episodes, list) else [])]


def _files(folder: Path, index: Any) -> Iterator[Entry]:
    """Yield the episodes in a folder, and then those that the index lists and the folder lacks."""
    files = sorted(folder.glob("*.json"))
    for file in files:
        try:
            yield _parsed(file.name, read_text(file, MAX_BYTES))
        except InputError as error:
            yield Entry(file.name, None, str(error))
    present = {file.stem for file in files}
    for entry in index if isinstance(index, list) else []:
        if isinstance(entry, dict) and (name := str(entry.get("id"))) not in present:
            yield Entry(f"Episode {name}", entry, f"the index lists it, but simulations/{name}.json is missing")


def _parsed(name: str, text: str) -> Entry:
    try:
        return Entry(name, json.loads(text))
    except (ValueError, RecursionError) as error:
        return Entry(name, None, f"it is not valid JSON, and may have been cut short ({error})")


def _from_run(path: Path) -> Recording:
    with read_run(path) as run:
        passed = {"passed": True, "failed": False, "unscored": None}
        return Recording(
            suite=run.identity["suite"],
            domain=run.identity["domain"],
            agent=run.identity["agent"],
            user=run.identity["user"],
            policy=run.policy,
            tasks=run.tasks,
            episodes=[Recorded(episode, passed[episode.outcome]) for episode in run.episodes()],
            planned=run.trials,
            warnings=run.warnings,
            settings=run.settings,
            tables=run.tables(),
            texts=run.texts,
        )
