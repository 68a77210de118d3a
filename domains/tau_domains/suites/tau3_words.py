"""Read tau3's prompts from its Python files."""

import ast

from tau_domains.suites.python_text import assigned, definition, formatted, template, text
from tau_domains.suites.tau3_tools import Toolkit

AGENT_FILE = "src/tau2/agent/llm_agent.py"
JUDGE_FILE = "src/tau2/evaluator/evaluator_nl_assertions.py"
DONE = Toolkit(AGENT_FILE, "LLMSoloAgent", functions=("done",))
"""The tool with which the solo agent finishes."""
_CALL = "action.get_func_format()"


def agent_texts(source: str) -> dict[str, str]:
    module = ast.parse(source)
    return {"agent": _prompt(module, "SYSTEM_PROMPT", text(assigned(module, "AGENT_INSTRUCTION"), module))}


def solo_texts(source: str) -> dict[str, str]:
    """Return the prompt of an agent that has a `{ticket}` and no customer."""
    module = ast.parse(source)
    agent = definition(module, "LLMSoloAgent")
    stop = text(assigned(agent, "STOP_FUNCTION_NAME"), agent)
    instruction = formatted(module, "AGENT_SOLO_INSTRUCTION", stop_function_name=stop)
    return {"agent_solo": _prompt(module, "SYSTEM_PROMPT_SOLO", instruction, ticket="{ticket}")}


def plan_texts(source: str) -> dict[str, str]:
    """Return the prompt of an agent that is told the `{steps}`, and how a step of each side words its `{call}`."""
    module = ast.parse(source)
    instruction = text(assigned(module, "AGENT_GT_INSTRUCTION"), module)
    texts = {"agent_plan": _prompt(module, "SYSTEM_PROMPT_GT", instruction, resolution_steps="{steps}")}
    method = definition(module, "LLMGTAgent.make_agent_instructions_from_action")
    for side, requestor in (("customer", "user"), ("agent", "assistant")):
        phrases = [
            node
            for branch in ast.walk(method)
            if isinstance(branch, ast.If) and ast.unparse(branch.test) == f"action.requestor == {requestor!r}"
            for statement in branch.body
            for node in ast.walk(statement)
            if isinstance(node, ast.JoinedStr) and _CALL in ast.unparse(node)
        ]
        if len(phrases) != 1:
            raise ValueError(f"expected {method.name} to have one phrase for a call of the {requestor}")
        texts[f"plan_step_{side}"] = template(phrases[0], method, {_CALL: "call"})
    return texts


def judge_texts(source: str) -> dict[str, str]:
    method = definition(ast.parse(source), "NLAssertionsEvaluator.evaluate_nl_assertions")
    slots = {"trajectory_str": "conversation", "nl_assertions": "assertions"}
    return {
        "judge": text(assigned(method, "system_prompt"), method),
        "judge_case": template(assigned(method, "user_prompt"), method, slots),
    }


def _prompt(module: ast.Module, name: str, instruction: str, **more: str) -> str:
    return formatted(module, name, agent_instruction=instruction, domain_policy="{policy}", **more)
