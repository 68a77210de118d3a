"""Who plays: the agent, the simulated user and the judge that the settings name."""

from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from tau_domains.errors import InputError
from tau_domains.generation.chance import Chance
from tau_domains.task import Task
from tau_harness.agents import Agent, calibration
from tau_harness.agents.baseline import baseline
from tau_harness.agents.external import client_agent
from tau_harness.agents.few_shot import read_examples
from tau_harness.agents.model import model_agent, tool_specs
from tau_harness.config.model import ModelConfig
from tau_harness.config.settings import Settings, flag
from tau_harness.grading import judge
from tau_harness.models.client import Model
from tau_harness.results.types import Episode, Usage
from tau_harness.run.benchmark import Benchmark
from tau_harness.suites.base import RULES
from tau_harness.users import User
from tau_harness.users.human import HumanUser, StandInUser
from tau_harness.users.model import ModelUser, personas, prompt_template
from tau_harness.users.scripted import ScriptedUser
from tau_server.mcp_servers import tool_list
from tau_server.session import SessionOptions

_MODEL_OPTIONS = ("base_url", "key_var", "temperature", "params")


class RunPlan:
    """`examples` and `roles` are given when they were settled earlier: on resume, and on a worker."""

    def __init__(
        self,
        settings: Settings,
        suite: Benchmark,
        examples: str | None = None,
        roles: Mapping[str, ModelConfig] | None = None,
        agent: Agent | None = None,
    ) -> None:
        self.settings, self.suite, self.rules = settings, suite, RULES[suite.domain.edition.name]
        self.user = self._user_name()
        self.personas = personas(settings.persona)
        self._user_prompt = prompt_template(suite.user_guidelines, settings.user_strategy)
        agent = agent or self._agent_without_model()
        self._refuse_idle_options(agent)
        self.examples = read_examples(settings, suite) if examples is None else examples
        roles = self._roles(agent is None) if roles is None else roles
        self.models = {name: Model(role, settings.attempts, settings.request_timeout) for name, role in roles.items()}
        self.agent = agent or model_agent(self.models["agent"], settings.agent_strategy, self.rules, self.examples)

    @property
    def concurrency(self) -> int:
        return 1 if self.user == "human" else self.settings.concurrency or self.agent.concurrency

    def options(self, task: Task) -> SessionOptions:
        policy = not (self.settings.no_policy or self.agent.briefed)
        steps = self.settings.max_steps or self.rules.options.max_steps
        update = {"setup": task.setup, "policy": policy, "messaging": self.agent.messaging, "max_steps": steps}
        return self.rules.options.model_copy(update=update)

    def new_user(self, task: Task, episode: Episode) -> User:
        if self.user == "scripted":
            assert task.script
            return ScriptedUser(task.script, Chance("user", self.settings.seed, task.id, episode.trial))
        if "user" not in self.models:
            return HumanUser(task.instruction) if self.user == "human" else StandInUser()
        if self.personas:  # each task starts somewhere else in the list, so that even one trial mixes them
            offset = Chance("persona", task.id).between(0, len(self.personas) - 1)
            episode.persona = self.personas[(offset + episode.trial) % len(self.personas)]
        strategy, prompt = self.settings.user_strategy, self._user_prompt
        return ModelUser(self.models["user"], strategy, prompt, task.instruction, episode.persona, episode.usage)

    async def check(self, name: str) -> Usage:
        """One small call to a role's model, with the tools if it will be offered them."""
        calls_tools = name == "agent" and self.settings.agent_strategy in ("tool-calling", "few-shot")
        tools = tool_specs(tool_list(self.suite.domain, messaging=False)) if calls_tools else None
        usage = await self.models[name].check(tools)
        if self.settings.max_cost is not None and usage.dollars is None:
            raise InputError(
                f"--max-cost cannot count {self.models[name].role.model}, which has no known price. Give one with "
                f"""--{name}-params '{{"input_cost_per_token": 1e-6, "output_cost_per_token": 4e-6}}'."""
            )
        return usage

    @property
    def identity(self) -> dict[str, Any]:
        settings, models = self.settings, self.models
        prompts = {**self.agent.prompts, "user": "user" in models and self._user_prompt}
        prompts["judge"] = "judge" in models and judge.PROMPT
        chosen = ("agent", "agent_model", "agent_strategy", "user_strategy", "no_policy", "seed", "split")
        return {
            **{name: getattr(settings, name) for name in chosen},
            "agent_arg": list(settings.agent_arg),
            "user": self.user,
            "personas": self.personas,
            "judge": models["judge"].role.model if "judge" in models else None,
            "params": {name: model.role.sent for name, model in models.items()},
            "prompts": {name: text for name, text in prompts.items() if text},
            "max_steps": settings.max_steps or self.rules.options.max_steps,
            "max_errors": self.rules.options.max_errors,
            "episode_timeout": settings.episode_timeout or self.agent.seconds,
            "versions": {name: version(name) for name in ("tau-harness", "mcp", *["litellm"] * bool(models))},
        }

    def _user_name(self) -> str:
        name = self.settings.user or "scripted"
        name = name.lower() if name.lower() in ("scripted", "human") else name
        unscripted = next((task for task in self.suite.tasks.values() if not task.script), None)
        if name != "scripted" or not unscripted:
            return name
        if self.settings.agent in ("oracle", "null"):
            return "stand-in"
        raise InputError(
            f"Task {unscripted.id} of {self.suite.domain.edition.name} has no script for the scripted user. "
            "Give --user PROVIDER/MODEL or --user human, or test the set-up with --agent oracle."
        )

    def _agent_without_model(self) -> Agent | None:
        match self.settings.agent:
            case "oracle":
                return calibration.oracle(self.suite.tasks)
            case "null":
                return calibration.NULL
            case "baseline":
                return baseline(self.suite.domain.name)
        return client_agent(self.settings)

    def _roles(self, agent_is_model: bool) -> dict[str, ModelConfig]:
        settings, roles = self.settings, {}
        if agent_is_model:
            roles["agent"] = ModelConfig.of(settings, "agent", 0)
        if self.user not in ("scripted", "human", "stand-in"):
            roles["user"] = ModelConfig.of(settings, "user", self.rules.user_temperature)
        if any(map(judge.is_judged, self.suite.tasks.values())):
            if settings.judge:
                roles["judge"] = ModelConfig.of(settings, "judge", 0)
            elif user := roles.get("user"):
                own = ModelConfig.of(replace(settings, judge=user.model), "judge", 0)
                params = {key: value for key, value in user.params.items() if key != "temperature"} | dict(own.params)
                if not own.base_url:
                    own = replace(own, base_url=user.base_url, key_var=own.key_var or user.key_var)
                roles["judge"] = replace(own, params=params)
        return roles

    def _refuse_idle_options(self, agent: Agent | None) -> None:
        """An option that does nothing would make a run claim a method that it never used."""
        idle: dict[str, str] = {}
        if agent:
            options = _MODEL_OPTIONS[2:] if agent.external else _MODEL_OPTIONS
            idle |= dict.fromkeys(["agent_strategy", *(f"agent_{o}" for o in options)], "--agent PROVIDER/MODEL")
        if not (agent and agent.external):
            idle |= dict.fromkeys(["agent_model", "agent_arg"], "a client such as --agent claude-code")
        if self.user in ("scripted", "human", "stand-in"):
            names = ["persona", "user_strategy", *(f"user_{option}" for option in _MODEL_OPTIONS)]
            idle |= dict.fromkeys(names, "--user PROVIDER/MODEL")
        if self.settings.agent_strategy != "few-shot":
            idle["examples"] = "--agent-strategy few-shot"
        for name, needed in idle.items():
            if getattr(self.settings, name) not in (getattr(Settings, name), []):
                raise InputError(f"{flag(name)} is for {needed}. Give that, or leave it out.")
