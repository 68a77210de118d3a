"""Runs a command as the agent. It is started once for an episode, with the customer's first words in its prompt."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from tau_harness.agents import Agent, AgentContext, OutOfTime, Reply, has_acted, usable_reply
from tau_harness.agents.external.classify_error import blamed, deciding, fault_of, kept, logged_error, raise_if_retrying
from tau_harness.agents.external.launch import Launch
from tau_harness.agents.external.messaging import next_message
from tau_harness.agents.external.process import Program
from tau_harness.agents.external.readers import READERS, Report, ends_in_error, plain, printed_error
from tau_harness.config.secrets import redacted
from tau_harness.errors.blame import Evidence
from tau_harness.models.text import spoken
from tau_server import prompts
from tau_server.log import Event

SECONDS_TO_FINISH = 20  # after the ending, for a last request to its model and then its report of usage


def command_agent(launch: Launch, *, briefed: bool) -> Agent:
    @asynccontextmanager
    async def start(context: AgentContext) -> AsyncIterator[Reply]:
        briefing = context.briefing(messaging=True)
        opening = prompts.opening(context.session.log[-1].text, solo=context.suite.solo)
        prompt = opening if launch.recipe.takes_briefing else f"{briefing}\n\n{opening}"
        async with launch.start(context, briefing, prompt) as (program, _):
            command = _Command(context, program, launch.recipe.output)
            try:
                yield command.reply
                with anyio.move_on_after(min(SECONDS_TO_FINISH, context.seconds)):
                    await program.exited.wait()
            except OutOfTime:
                command.raise_if_retrying()
                raise
            finally:
                command.record()

    sent = {"agent": prompts.briefing("{policy}", messaging=True)}
    return Agent(start, address="per-episode", messaging=True, briefed=briefed, concurrency=4, prompts=sent)


class _Command:
    def __init__(self, context: AgentContext, program: Program, output: str) -> None:
        self._context, self._program, self._read = context, program, READERS[output]
        self._past_out = self._past_err = 0  # how much it had written when it last acted

    async def reply(self, _words: str) -> str:
        """Wait for its next message. It has the customer's words already, in its prompt or as a call's result."""
        session, program = self._context.session, self._program
        async with anyio.create_task_group() as group:

            async def stop_at_exit() -> None:
                await program.exited.wait()
                group.cancel_scope.cancel()

            group.start_soon(stop_at_exit)
            message = await next_message(session, self._note_progress)
            group.cancel_scope.cancel()
            return message
        await session.refresh()
        if not session.ending:
            await session.append(self._last_event())
        return ""

    def raise_if_retrying(self) -> None:
        raise_if_retrying(self._report().error, self._program.err.text(self._past_err))

    def record(self) -> None:
        out, episode = self._program.out.text(), self._context.episode
        episode.usage["agent"], episode.output = self._read(out).usage, kept(out, self._program.err.text())

    def _note_progress(self) -> None:
        if has_acted(self._context.session.log):
            self._past_out, self._past_err = self._program.out.count, self._program.err.count

    def _report(self) -> Report:
        """Read its output. An error that it printed before it last acted is one that it got over."""
        out = self._program.out
        if self._read is not plain:
            return self._read(out.text())
        return Report(answer=out.text(), error=printed_error(out.text(self._past_out)))

    def _last_event(self) -> Event:
        """Decide what its exit means for a conversation that was still open."""
        report, idle = self._report(), not has_acted(self._context.session.log)
        logged = logged_error(self._program.err.text(self._past_err))
        error = report.error
        if error and fault_of(error).kind == "provider error":  # Gemini CLI gives the status only in its log
            error = deciding([error, logged])
        if (status := self._program.process.returncode) and not report.recovered:
            raise blamed(f"It exited with status {status}.", error or self._exit_error(logged))
        # With no call made, an error can only be about the command itself.
        if error or (idle and self._read is plain and ends_in_error(report.answer)):
            raise blamed("It stopped with an error.", error or logged_error(report.answer))
        if spoken(report.answer):
            return Event(kind="agent", text=usable_reply(redacted(report.answer)), last=True)
        if idle:
            raise blamed("It exited without a call or an answer.", logged)
        if fault_of(logged).kind != "unknown" or ends_in_error(logged.text):
            raise blamed("It stopped with an error.", logged)
        return Event(kind="end", ending="agent_left")

    def _exit_error(self, logged: Evidence) -> Evidence:
        """Find the error behind an exit status. Some commands print it on standard output, where a model writes too."""
        if self._read is not plain or fault_of(logged).kind != "unknown" or ends_in_error(logged.text):
            return logged
        printed = logged_error(self._program.out.text(self._past_out))
        fault = fault_of(printed)
        if fault.who == "agent":
            return logged if logged.text else printed
        # Claude Code in its text mode prints a plan's limit or a lost login as a bare sentence.
        return printed if ends_in_error(printed.text) or fault.kind in ("account limit", "key") else logged
