"""Write small Python files in the shapes in which Sierra's repositories keep their words."""

from tau_domains.catalog import find_source
from tau_domains.suites import tau1_words, tau3_words

TAU1_USER = """
class LLMUserSimulationEnv:
    def build_system_prompt(self, instruction):
        shown = ("[" + instruction + "]") if instruction is not None else ""
        return f"Be a customer. {shown}"

class ReactUserSimulationEnv:
    def build_system_prompt(self, instruction):
        return f"Think first. {instruction}"

def verify(messages, response):
    transcript = unread(messages)
    prompt = f"Good? {transcript}|{response}"

def reflect(messages, response):
    prompt = f"Why not? {transcript}|{response}"
"""
TAU1_AGENT = """
REACT_INSTRUCTION = f"Think, then {{{RESPOND_ACTION_NAME}}}."
ACT_INSTRUCTION = f"Just {RESPOND_ACTION_NAME} with {RESPOND_ACTION_FIELD_NAME}."
"""
TAU3_AGENT = '''
AGENT_INSTRUCTION = """
Help.
""".strip()
SYSTEM_PROMPT = "{agent_instruction} {{Rules}}: {domain_policy}"
AGENT_GT_INSTRUCTION = "Follow the plan."
SYSTEM_PROMPT_GT = "{agent_instruction} {domain_policy} {resolution_steps}"
AGENT_SOLO_INSTRUCTION = "End with {stop_function_name}."
SYSTEM_PROMPT_SOLO = "{agent_instruction} {domain_policy} {ticket}"

class LLMGTAgent:
    def make_agent_instructions_from_action(cls, action):
        if action.requestor == "user":
            return f"Ask for {action.get_func_format()}!"
        elif action.requestor == "assistant":
            return f"Do {action.get_func_format()}!"

class LLMSoloAgent:
    STOP_FUNCTION_NAME = "done"

    def add_stop_tool(self):
        def done() -> str:
            """Finish."""
'''
TAU3_JUDGE = """
class NLAssertionsEvaluator:
    def evaluate_nl_assertions(cls, trajectory, nl_assertions):
        system_prompt = "Judge {it}."
        user_prompt = f"{trajectory_str}\\nexpectedOutcomes: {nl_assertions}"
"""


def tau1_files(domain):
    """The files for one of tau1's domains, with its tools in reverse order and with no `required`."""
    tools, folder = find_source(domain, "tau1").declaration().offered, f"tau_bench/envs/{domain}/tools"
    imports = "".join(f"from .{name} import {name.title()}\n" for name in tools)
    files = {
        f"{folder}/__init__.py": f"{imports}ALL_TOOLS = [{', '.join(map(str.title, reversed(tools)))}]",
        tau1_words.TYPES_FILE: "RESPOND_ACTION_NAME = 'respond'\nRESPOND_ACTION_FIELD_NAME = 'content'",
        tau1_words.AGENT_FILE: TAU1_AGENT,
        tau1_words.USER_FILE: TAU1_USER,
    }
    for name, tool in tools.items():
        parameters = {"properties": {argument: {"title": "Any"} for argument in tool.schema["properties"]}}
        spec = {"name": name, "description": f"Their  {name}.\n", "parameters": {**parameters, "type": "object"}}
        info = {"type": "function", "function": spec}
        files[f"{folder}/{name}.py"] = f"class {name.title()}:\n    def get_info():\n        return {info!r}"
    return files


def tau3_files(domain):
    """The same for tau3."""
    lines = [f"class {domain.title()}Tools:"]
    for name, tool in reversed(find_source(domain, "tau3").declaration().offered.items()):
        parameters = "".join(f", {argument}: str" for argument in tool.schema["properties"])
        lines.append(f"    @is_tool(ToolType.READ)\n    def {name}(self{parameters}):\n        'Their {name}.'")
    return {
        f"src/tau2/domains/{domain}/tools.py": "\n".join(lines),
        f"src/tau2/domains/{domain}/data_model.py": "",
        tau3_words.AGENT_FILE: TAU3_AGENT,
        tau3_words.JUDGE_FILE: TAU3_JUDGE,
    }


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder
