"""Turn a settings file into runs, and keep a sweep's runs in one folder so that the same command completes it."""

import re
from collections.abc import Mapping
from contextlib import chdir, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tau_domains.domain import digest
from tau_domains.errors import InputError
from tau_domains.text_files import unused_path, write_file
from tau_harness.analysis.summary import Summary, summarise
from tau_harness.config.file import ConfigFile, Variant
from tau_harness.config.imports import import_from
from tau_harness.config.keywords import naming_keywords
from tau_harness.config.settings import RULES
from tau_harness.results.runfile import read_run, stored_settings
from tau_harness.run import runner
from tau_harness.run.request import Request
from tau_server.console import notice

MARK = ".sweep"  # holds k, and a digest of all else that the sweep measures


def requests_of(config: ConfigFile, flags: Mapping[str, Any]) -> list[Request]:
    """Return the checked request of each run. Flags override the file, and its paths are relative to it."""
    overridden = {*flags, *(("server", "domain") if flags.keys() & {"server", "domain"} else ())}
    if "://" in flags.get("server", "") and "domain" not in flags:
        overridden.remove("domain")
    requests: list[Request] = []
    for variant in config.variants(overridden):
        request = Request.of({**_resolved(config, variant), **flags})
        if all(request.settings != other.settings for other in requests):
            requests.append(replace(request, label=variant.label))
    import_from(str(config.path.parent.absolute()))
    return requests


def _resolved(config: ConfigFile, variant: Variant) -> dict[str, Any]:
    try:
        with chdir(config.path.parent), naming_keywords():
            settings = Request.checked(variant.values).settings
            values = {name: getattr(settings, name) for name in variant.values}
            return {name: value.absolute() if isinstance(value, Path) else value for name, value in values.items()}
    except InputError as error:
        key = next((word for word in re.findall(r"\w+", str(error)) if word in variant.values), "")
        raise InputError(f"{config.place(key) if key else config.path}: {error}") from None


@dataclass(frozen=True)
class Sweep:
    folder: Path
    labels: list[str]
    runs: list[Summary]


def run_sweep(name: str, requests: list[Request]) -> Sweep:
    for setting in ("out", "max_cost"):
        if len({getattr(request.settings, setting) for request in requests}) > 1:
            raise InputError(f"{setting} is shared by the runs of a sweep. Set it once, above the first table.")
    if any(request.settings.resume for request in requests):
        raise InputError("A sweep takes no --resume. Run the same command again, and it goes on.")
    files, mark = _file_names(requests), _mark(requests)
    folder = requests[0].settings.out or _unfinished(name, mark, files) or unused_path(Path("runs"), name, "")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and a sweep needs a folder. Choose another --out.")
    if (folder / MARK).is_file() and (folder / MARK).read_bytes().split()[:1] != mark.encode().split()[:1]:
        raise InputError(f"{folder} holds a sweep with other settings. Choose another --out, or remove that folder.")
    if any((folder / file).exists() for file in files):
        notice(f"Going on with the runs in {folder}. What they have scored is not played again.")
    write_file(folder / MARK, mark.encode())
    pauses: dict[Any, float] = {}
    placed = [_placed(replace(one, pauses=pauses), folder / file) for one, file in zip(requests, files, strict=True)]
    try:
        summaries = runner.run_all(placed, "run the same command again")
    finally:
        if not any(folder.glob("*.db")):
            (folder / MARK).unlink()
            with suppress(OSError):
                folder.rmdir()
    return Sweep(folder, [request.label for request in requests], summaries)


def _file_names(requests: list[Request]) -> list[str]:
    """Number the files, so that a shell lists them in the order of the settings file."""
    slugs = (re.sub(r"[^\w.]+", "-", request.label).strip("-.")[:80] for request in requests)
    return [f"{number:0{len(str(len(requests)))}}-{slug}.db" for number, slug in enumerate(slugs, 1)]


def _mark(requests: list[Request]) -> str:
    """Sum up what a sweep measures. k stands apart, since it may be raised."""
    measured = [
        {
            name: value
            for name, value in stored_settings(one.settings).items()
            if not (RULES[name].free or name == "k" or one.settings.is_default(name))
        }
        for one in requests
    ]
    return " ".join([digest(measured), *(str(request.settings.k) for request in requests)])


def _unfinished(name: str, mark: str, files: list[str]) -> Path | None:
    """Find the latest sweep with these settings, if it is unfinished. A finished one must not pass for a new result."""
    same = [path.parent for path in Path("runs").glob(f"*/{MARK}") if path.read_bytes() == mark.encode()]
    latest = max((folder for folder in same if folder.name.startswith(f"{name}-")), default=None)
    return latest if latest and not all(_is_complete(latest / file) for file in files) else None


def _is_complete(path: Path) -> bool:
    try:
        with read_run(path) as run:
            return summarise(run).complete
    except InputError:
        return False


def _placed(request: Request, path: Path) -> Request:
    settings = (
        replace(request.settings, out=None, resume=path) if path.exists() else replace(request.settings, out=path)
    )
    return replace(request, settings=settings, given=request.given - {"out"})
