"""Collect a run's warnings: every reason to doubt its score, each with a next step."""

from collections import Counter
from collections.abc import Sequence

from tau_harness.agents.registry import agent_kind
from tau_harness.config.settings import Settings
from tau_harness.results.runfile import RunReader
from tau_harness.results.types import Episode
from tau_server.console import counted
from tau_server.log import Event
from tau_server.shell import quote


def doubts_in(log: Sequence[Event]) -> dict[str, str]:
    """Return the doubts that a log shows, by kind."""
    doubts = {}
    for event in log:
        if event.decoded:
            doubts["decoded_arguments"] = (
                f"The client sent an argument of {event.name} as JSON text, and it was decoded. A stricter server "
                "would refuse the call, so update the client."
            )
        if event.ignored:
            doubts["ignored_arguments"] = (
                f"The client gave {event.name} an argument that it does not take ({event.ignored[0]:.40}), which was "
                "left out. A stricter server would refuse the call, so check what the client sends."
            )
    return doubts


class Doubts:
    """Give it each of a run's episodes, and then ask for the warnings."""

    def __init__(self) -> None:
        self.restarted = 0
        self._scored = self._failed = 0
        self._counts: Counter[str] = Counter()
        self._texts: dict[str, str] = {}

    def add(self, episode: Episode) -> None:
        self.restarted += bool(episode.restarts)
        self._scored += episode.outcome != "unscored"
        self._failed += episode.outcome == "failed"
        self._counts.update(episode.doubts.keys())
        self._texts = episode.doubts | self._texts

    def warnings(self, run: RunReader) -> list[str]:
        found = run.warnings
        found += [f"In {counted(count, 'episode')}: {self._texts[kind]}" for kind, count in self._counts.most_common()]
        if self.restarted:
            found.append(
                f"{counted(self.restarted, 'episode')} had to be played again from the start, which gave the agent "
                "another attempt. For a score to publish, remove the cause and start a new run. To see which: "
                f"tau-harness show {quote(run.path)}"
            )
        kind = agent_kind(run.identity["agent"]) if self._scored else None
        if kind and kind.should_pass and self._failed:
            found.append(
                f"The reference answer failed in {counted(self._failed, 'episode')}, so a right agent may fail too. "
                f"To see which: tau-harness show {quote(run.path)}. To find what to change in the tasks: "
                "tau-harness check."
            )
        if kind and kind.deployed and run.settings.agent_strategy == "tool-calling":
            if not run.has_calls:
                found.append(
                    "The service called no tool in any episode. Set the address of its MCP server to "
                    f"{_live_url(run.settings)}. If it expects its tools as text, use --agent-strategy act."
                )
        elif kind and not kind.calibration and self._calls_are_missing(run):
            found.append(
                "The agent called no tool in any episode. Check that it is given our tools and can call them: a "
                "deployed agent that was named as a model uses its own, and needs --agent chat:URL. Some models "
                "need --agent-strategy react."
            )
        return found

    @staticmethod
    def _calls_are_missing(run: RunReader) -> bool:
        return not run.has_calls and any(task.actions for task in run.tasks.values())


def _live_url(settings: Settings) -> str:
    own = settings.server.rstrip("/").removesuffix("/mcp") if settings.remote else f"http://127.0.0.1:{settings.port}"
    return f"{settings.public_url or own}/live/mcp"
