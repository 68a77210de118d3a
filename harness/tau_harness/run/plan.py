"""The agent, the user and the judge of a run, built from its settings with every default resolved."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from importlib.metadata import version
from typing import Any, TypeVar

import anyio

from tau_domains.domain import digest
from tau_domains.errors import InputError
from tau_domains.task import Task
from tau_domains.threads import in_thread
from tau_domains.untidy import logs_changes
from tau_harness.agents import AgentContext, AgentSetup
from tau_harness.agents.example_pool import read_pool
from tau_harness.agents.few_shot import read_examples
from tau_harness.agents.registry import AgentKind, agent_kind
from tau_harness.analysis.assess import Assessor
from tau_harness.config.model import ModelConfig
from tau_harness.config.settings import RULES, Need, flag
from tau_harness.episode.loop import Conversation
from tau_harness.errors import Unscored, describe
from tau_harness.grading.judge import awaits_judge, is_judged, judge
from tau_harness.models.client import Model
from tau_harness.models.recorded_replies import Replies
from tau_harness.models.tool_calls import customers_tools, tool_specs
from tau_harness.results.types import Episode, Identity, Usage, Verdict, add_usage
from tau_harness.run.request import Request
from tau_harness.run.search_models import ONE_TRY, ROLES, SearchModels, charge_searches, search_configs
from tau_harness.run.server_limits import episodes_at_once
from tau_harness.suites.base import Suite
from tau_harness.suites.benchmark import Benchmark
from tau_harness.suites.tool_cache import for_grading
from tau_harness.users import UserContext
from tau_harness.users.model import personas
from tau_harness.users.registry import choose_user
from tau_server.control_client import SessionHandle
from tau_server.log import Event
from tau_server.mcp_servers import tool_list
from tau_server.session import SessionOptions
from tau_server.shell import quote

T = TypeVar("T")


class RunPlan:
    def __init__(
        self,
        request: Request,
        benchmark: Benchmark,
        examples: str | None = None,
        configs: Mapping[str, ModelConfig] | None = None,
        kind: AgentKind | None = None,
    ) -> None:
        """`examples` and `configs` are given if they were settled earlier: on resume, and on a Ray worker."""
        self.request, self.benchmark, self.suite = request, benchmark, benchmark.suite
        self.settings = settings = replace(
            request.settings, suite=benchmark.domain.edition.name, wording=benchmark.wording
        )
        self.agent_kind = kind or agent_kind(settings.agent)
        tasks, calibration = benchmark.tasks.values(), self.agent_kind.calibration
        self.user_name, self.user_kind = choose_user(settings, benchmark.domain, tasks, calibration=calibration)
        self._customers_tools = {name for task in tasks for name in benchmark.domain.customer_tools(task)}
        self._meets = {*self.agent_kind.meets, *self.user_kind.meets}
        search = None if calibration else benchmark.domain.search
        self._meets |= {ROLES[role] for role in search.roles} if search else set()
        self._refuse_idle_settings(request.given)
        self.personas = personas(settings.persona)
        if examples is None:
            examples = read_pool(settings, benchmark) or read_examples(settings, benchmark)
        self.examples = examples
        self.models = {
            role: Model(config, settings.attempts, self._seconds_for_a_try(role), request.pauses)
            for role, config in (self._model_configs() if configs is None else configs).items()
        }
        self._search = SearchModels(search, self.models, settings) if search and ROLES.keys() & self.models else None
        setup = AgentSetup(
            settings, benchmark, self.models.get("agent"), self.examples, request.functions, request.token
        )
        self.agent = self.agent_kind.build(setup)
        self.assessor = Assessor(benchmark.graded or for_grading(benchmark.domain, settings.tool_timeout))
        self.seconds = settings.episode_timeout or self.agent.seconds
        self.max_steps = settings.max_steps or self.suite.options.max_steps
        wanted = 1 if self.user_kind.interactive else settings.concurrency or self.agent.concurrency
        self.concurrency = episodes_at_once(benchmark.domain, settings, self.agent, wanted)

    @property
    def identity(self) -> Identity:
        settings, models = self.settings, self.models
        prompts = dict(self.agent.prompts)
        if self.user_kind.prompt:
            prompts["user"] = self.user_kind.prompt(self._users_suite(self._customers_tools), settings)
        if "judge" in models:
            prompts["judge"] = self.suite.prompts.judge
        packages = ["tau-harness", "mcp", *(name for model in models.values() for name in model.versions())]
        identity: Identity = {
            **self.benchmark.identity,
            "agent": settings.agent,
            "agent_model": settings.agent_model,
            "agent_strategy": settings.agent_strategy,
            "agent_arg": list(settings.agent_arg),
            "user": self.user_name,
            "user_strategy": settings.user_strategy,
            "personas": self.personas,
            "judge": models["judge"].role.model if "judge" in models else None,
            "no_policy": settings.no_policy,
            "flaky": settings.flaky,
            "seed": settings.seed,
            "split": settings.split,
            "params": {role: model.role.sent for role, model in models.items()},
            "prompts": prompts,
            "max_steps": self.max_steps,
            "max_errors": self.suite.options.max_errors,
            "episode_timeout": self.seconds,
            "versions": {name: version(name) for name in packages} | self.user_kind.versions,
        }
        if settings.wording:
            identity["wording"] = settings.wording
        if settings.per_chat > 1:
            identity["per_chat"] = settings.per_chat
        if settings.embedder:
            identity["embedder"] = settings.embedder
        if settings.reranker:
            identity["reranker"] = settings.reranker
        return identity

    async def check(self, role: str) -> Usage:
        """Make one small call to a role's model, in the shape of its real requests. Embed any documents too."""
        model = self.models[role]
        if role == "agent" and self.agent.check:
            usage = await self.agent.check()
        elif self._search and model.role.embeds:
            usage = await self._search.check_embedder()
        elif role == "user" and self._customers_tools and not self.user_kind.needs_script:
            listed = tool_list(self.benchmark.domain, side="customer")
            usage = await model.check(tool_specs([tool for tool in listed if tool.name in self._customers_tools]))
        else:
            usage = await model.check()
        if self.settings.max_cost is not None and usage.dollars is None:
            raise InputError(
                f"--max-cost cannot count {model.role.model}, which has no known price. Give one with "
                f"""--{role}-params {quote('{"input_cost_per_token": 1e-6, "output_cost_per_token": 4e-6}')}."""
            )
        if self._search and model.role.embeds:
            usage.add(await self._search.connect())
        return usage

    async def connect_search(self, vectors: Any = None) -> None:
        """Let the domain's search call its models on this event loop. `vectors` are the documents', from elsewhere."""
        if self._search:
            await self._search.connect(vectors)

    async def close(self) -> None:
        with anyio.CancelScope(shield=True):
            for model in self.models.values():
                await model.close()

    async def session_options(self, task: Task, trial: int) -> SessionOptions:
        return self.suite.options.model_copy(
            update={
                "setup": await self.run_tools(self.assessor.grader.setup, task),
                "setup_actions": () if self.benchmark.domain.replayable else tuple(task.setup_actions),
                "record_changes": logs_changes(self.benchmark.domain, task),
                "policy": not (self.settings.no_policy or self.agent.briefed),
                "messaging": self.agent.messaging and not self.suite.solo,
                "customer_tools": self.benchmark.domain.customer_tools(task),
                "steps_given": self.suite.told(task).get("steps", "") if self.agent.address == "fixed" else "",
                "max_steps": self.max_steps,
                "flaky": self.settings.flaky,
                "flaky_seed": digest([self.settings.seed, task.id, trial]),
                "tool_timeout": self.settings.tool_timeout,
            }
        )

    def agent_context(self, session: SessionHandle, episode: Episode) -> AgentContext:
        domain = self.benchmark.domain
        task = self.benchmark.tasks[episode.task]
        policy, told = self.benchmark.policy(self.settings, task), self.suite.told(task)
        charge_searches(session, episode, self.settings)
        return AgentContext(session, policy, self.suite, self.seconds, episode, domain.offered, not domain.quick, told)

    def conversation(self, session: SessionHandle, task: Task, episode: Episode) -> Conversation:
        """Return the customer's side of an episode."""
        replies = Replies(episode, "user")
        names = self.benchmark.domain.customer_tools(task)
        suite, tools = self._users_suite(names), customers_tools(session) if names else None
        context = UserContext(task, episode, session, self.settings, suite, self.models.get("user"), replies, tools)
        seconds = math.inf if self.user_kind.interactive else self.seconds
        return Conversation(session, self.user_kind.build(context), self.suite, seconds, replies)

    async def assess(self, task: Task, episode: Episode) -> None:
        """Grade an episode whose log has ended, and explain the verdict."""
        try:
            await self.run_tools(self.assessor.assess, task, episode)
        except Unscored as error:
            episode.log[-1] = Event(kind="end", ending="aborted", text=str(error), evidence=error.evidence)
            episode.ending, episode.verdict = "aborted", Verdict(outcome="unscored", reasons=[str(error)])

    async def judge(self, task: Task, episode: Episode) -> dict[str, Usage]:
        """Settle a verdict that waits for the judge, or record why it still waits. Return what that cost."""
        spent: dict[str, Usage] = {}
        if "judge" in self.models and awaits_judge(episode):
            try:
                episode.judgements = await judge(self.models["judge"], self.suite, task, episode.log, spent)
                await self.assess(task, episode)
            except Unscored as error:
                if episode.outcome == "unscored":
                    episode.verdict.reasons = [describe(error)]
            add_usage(episode.usage, spent)
        return spent

    async def run_tools(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function that runs the domain's tools, off the event loop if they may be slow."""
        return function(*arguments) if self.benchmark.domain.quick else await in_thread(function, *arguments)

    def _seconds_for_a_try(self, role: str) -> float:
        seconds = self.settings.request_timeout
        return min(seconds, ONE_TRY * self.settings.tool_timeout) if role == "reranker" else seconds

    def _users_suite(self, tools: Collection[str]) -> Suite:
        return self.suite.with_customer_tools() if tools else self.suite

    def _model_configs(self) -> dict[str, ModelConfig]:
        settings, configs = self.settings, {}
        if Need.MODEL_AGENT in self._meets:
            configs["agent"] = agent = ModelConfig.of(settings, "agent", 0)
            if self.suite.solo and settings.agent_strategy not in self.suite.prompts.in_text:
                configs["agent"] = replace(agent, params={"tool_choice": "required", **agent.params})
        if Need.MODEL_USER in self._meets:
            configs["user"] = ModelConfig.of(settings, "user", self.suite.user_temperature)
        if any(map(is_judged, self.benchmark.tasks.values())):
            if settings.judge:
                configs["judge"] = ModelConfig.of(settings, "judge", 0)
            elif user := configs.get("user"):
                own = ModelConfig.of(replace(settings, judge=user.model), "judge", 0)
                params = {key: value for key, value in user.params.items() if key != "temperature"} | dict(own.params)
                if not own.base_url:
                    own = replace(own, base_url=user.base_url, key_var=own.key_var or user.key_var)
                configs["judge"] = replace(own, params=params)
        return configs if self.agent_kind.calibration else configs | search_configs(settings, self.benchmark)

    def _refuse_idle_settings(self, given: Collection[str]) -> None:
        """Refuse a setting that would do nothing, so that a run never claims a method that it did not use."""
        settings = self.settings
        for name in sorted(name for name in given if not settings.is_default(name)):
            if (need := RULES[name].needs) and need not in self._meets:
                raise InputError(f"{flag(name)} is for {need.value}. Give that, or leave it out.")
            if name.startswith("judge") and not self.benchmark.has_assertions:
                raise InputError(f"{flag(name)} is for tasks with assertions, and these have none. Leave it out.")
        if settings.examples and settings.agent_strategy != "few-shot":
            raise InputError("--examples is for --agent-strategy few-shot. Give that, or leave it out.")
