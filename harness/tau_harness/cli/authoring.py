"""The commands for writing domains and tasks."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from tau_server.console import notice, print_text, printable

_MODEL = Parameter(group=Group("With a model", sort_key=9))


def new(
    path: Path,
    /,
    *,
    from_mcp: str | None = None,
    data: Annotated[list[Path] | None, Parameter(consume_multiple=True, negative="")] = None,
) -> int:
    """Start a domain of your own: from a small one that runs at once, from your MCP server, or from your data.

    Args:
        path: The folder to create.
        from_mcp: The command that starts your server, with {db} for the path of its data. Or its URL.
        data: With --from-mcp, the file or folder that each episode gets a copy of. Otherwise CSV, SQLite or JSON files.
    """
    from tau_domains.errors import collecting_warnings
    from tau_harness.authoring.new import new_domain

    with collecting_warnings(notice):
        _show(new_domain(path, from_mcp, data or ()))
    return 0


def check(
    domain: str,
    /,
    *,
    suite: str | None = None,
    data: Path | None = None,
    split: str | None = None,
    mode: str | None = None,
    policy: str | None = None,
    seed: int = 0,
    task_file: Path | None = None,
    json: bool = False,
) -> int:
    """Find bad tasks and tools before they cost money. It exits with 1 on errors.

    Args:
        domain: retail, airline, telecom, an installed domain, a domain's folder, or a run file with its episodes.
        suite: builtin, tau1 or tau3. The default is the domain's first suite.
        data: A checkout of Sierra's repository. Without it, tau1 and tau3 download their files.
        split: Which of the suite's task lists.
        mode: On tau3's telecom: default, solo or plan.
        policy: On tau3's telecom: manual or workflow.
        seed: Which builtin suite to generate.
        task_file: Your own tasks, in place of the suite's.
        json: Print the findings as one JSON object.
    """
    from tau_domains.catalog import find_source
    from tau_domains.errors import InputError
    from tau_harness.authoring.check.checker import check_run, check_tasks, tasks_as_written
    from tau_harness.results.runfile import is_run_file

    if is_run_file(Path(domain)) or (domain.endswith(".db") and not Path(domain).is_dir()):
        if suite not in (None, "builtin") or data or split or seed or task_file or mode or policy:
            raise InputError(f"{domain} is a run, which holds its own tasks and data. Give no flag but --json.")
        checked = check_run(Path(domain))
    else:
        source = find_source(domain, suite, data, seed, _given(mode=mode, policy=policy))
        loaded = source.domain()
        checked = check_tasks(loaded, tasks_as_written(source, loaded, split, task_file))
    _show(checked.as_json() if json else checked.text())
    return 1 if checked.errors else 0


def generate(
    domain: str,
    /,
    *,
    count: int | None = None,
    seed: int = 0,
    split: str | None = None,
    out: Path | None = None,
    overwrite: bool = False,
    json: bool = False,
    writer: Annotated[str | None, _MODEL] = None,
    records: Annotated[str | None, _MODEL] = None,
    transcripts: Annotated[Path | None, _MODEL] = None,
    about: Annotated[str | None, _MODEL] = None,
    max_cost: Annotated[float | None, _MODEL] = None,
    writer_base_url: Annotated[str | None, _MODEL] = None,
    writer_key_var: Annotated[str | None, _MODEL] = None,
    writer_params: Annotated[str | None, _MODEL] = None,
) -> int:
    """Make more tasks: from a seed for our own domains, or with a model for any domain.

    Args:
        domain: retail, airline, telecom, an installed domain or a domain's folder.
        count: How many. The default is the suite's usual number, or 10 with a model.
        seed: Which builtin database the tasks are for, and which records a model is shown.
        split: test, or train for tasks that share no customer with test.
        out: The file to create, .yaml or .json. The default is a new name.
        overwrite: Replace that file if it exists.
        json: Print the result as one JSON object.
        writer: The model that writes, as PROVIDER/MODEL.
        records: Write records of this table, with those that belong to them, in place of tasks.
        transcripts: Draft a task from each conversation in this file: a run, or messages in OpenAI's format.
        about: What to write about, in your own words.
        max_cost: Stop once this many dollars are spent.
        writer_base_url: The model's address. With one, no key is needed.
        writer_key_var: The environment variable that holds its key.
        writer_params: More request parameters, as a JSON object.
    """
    from tau_domains.catalog import find_source
    from tau_domains.errors import InputError
    from tau_harness.authoring.generate.generator import Order, from_seed, with_model, writer_role

    order = Order(find_source(domain, seed=seed), count, out, overwrite)
    if writer and split:
        raise InputError("--split is for tasks from a seed. A model writes for any customer, so leave one out.")
    if writer:
        role = writer_role(writer, writer_base_url, writer_key_var, writer_params)
        generated = with_model(order, role, records, about, max_cost, transcripts)
    elif transcripts:
        raise InputError("--transcripts needs a model to draft the tasks. Add --writer PROVIDER/MODEL.")
    elif records or about or max_cost is not None or writer_base_url or writer_key_var or writer_params:
        raise InputError("--records, --about, --max-cost and --writer-* need a model. Add --writer PROVIDER/MODEL.")
    else:
        generated = from_seed(order, split)
    _show(generated.summary if json else generated.text)
    return 0 if generated.summary["complete"] else 3


def export_tasks(
    domain: str,
    /,
    *,
    suite: str | None = None,
    data: Path | None = None,
    split: str | None = None,
    mode: str | None = None,
    policy: str | None = None,
    seed: int = 0,
    tasks: str | None = None,
    drop_failed: bool = False,
    schema: bool = False,
    out: Path | None = None,
    overwrite: bool = False,
) -> int:
    """Write a suite's tasks as a task file, to edit and give to --task-file.

    Args:
        domain: retail, airline, telecom, an installed domain or a domain's folder.
        suite: builtin, tau1 or tau3. The default is the domain's first suite.
        data: A checkout of Sierra's repository. Without it, tau1 and tau3 download their files.
        split: Which of the suite's task lists.
        mode: On tau3's telecom: default, solo or plan.
        policy: On tau3's telecom: manual or workflow.
        seed: Which builtin suite to generate.
        tasks: Only these task ids, such as 0,3,10-20.
        drop_failed: Leave out the reference actions that fail. The goals stay the same.
        schema: Write the task file's JSON Schema, for editors, in place of tasks.
        out: The file to create, .yaml or .json. The default is a new name.
        overwrite: Replace that file if it exists.
    """
    from tau_domains.catalog import find_source
    from tau_domains.folder.task_file import json_schema
    from tau_harness.authoring.export_tasks import export
    from tau_harness.authoring.saving import Output

    source = find_source(domain, suite, data, seed, _given(mode=mode, policy=policy))
    if schema:
        output = Output(out or Path("tasks.schema.json"), overwrite)
        output.save(json_schema())
        _show(f"Wrote {output.path}.")
    else:
        _show(export(source, split, tasks, drop_failed, out, overwrite))
    return 0


def _given(**options: str | None) -> dict[str, str]:
    return {name: value for name, value in options.items() if value}


def _show(result: str | dict[str, Any]) -> None:
    import json

    print_text(printable(result) if isinstance(result, str) else json.dumps(result))
