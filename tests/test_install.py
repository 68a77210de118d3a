"""The package as users get it: from a wheel or a git URL, and run outside the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.commands import EVERYTHING, ROOT, posix_only, require


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@posix_only("runs the commands from a POSIX environment's bin folder")
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_a_plain_install_runs_the_main_job_and_a_new_domain(origin):
    require(EVERYTHING and shutil.which("uv"), "installs packages: set TAU_TEST_EVERYTHING")
    if origin == "wheel":
        run("uv", "build", "--wheel", "--out-dir", "dist", ROOT)
    package = next(Path("dist").glob("*.whl")) if origin == "wheel" else f"git+{ROOT.as_uri()}"
    run("uv", "venv", "--python", sys.executable, "fresh")
    run("uv", "pip", "install", "--python", "fresh", "--constraint", ROOT / ".ci/constraints.txt", package)

    command, k = "fresh/bin/tau-harness", 8 if origin == "wheel" else 1
    summary = json.loads(run(command, "--server", "retail", "-k", k, "--json"))
    assert summary["scored"] == 120 * k
    if origin == "wheel":
        run(command, "report", summary["run"])
        run(command, "new", "desk")
        run(command, "check", "desk")
        assert json.loads(run(command, "--server", "desk", "--agent", "oracle", "--json"))["pass_hat"] == {"1": 1}
        assert "--bridge" in run("fresh/bin/tau-server", "--help")
