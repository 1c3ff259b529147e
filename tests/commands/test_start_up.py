import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.commands.cases import CASES

LARGE = """
    cryptography dask distributed dp_accounting drain3 jinja2 keras llvmlite matplotlib numba
    numpy pandas pyarrow rich scapy scipy sklearn tensorflow xgboost
"""
_REPORTING = f"""
import atexit, sys
from sharekit.cli.main import main
atexit.register(lambda: print(*(name for name in {LARGE.split()} if name in sys.modules)))
main()
"""


def loaded_by(*arguments):
    command = [sys.executable, "-c", _REPORTING, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return set(result.stdout.splitlines()[-1].split())


@pytest.mark.parametrize("name", CASES)
def test_a_command_loads_only_the_libraries_that_it_uses(name, run, start_over):
    arguments, used = CASES[name].line.split(), CASES[name].libraries.split()
    if "llvmlite" in used:  # Only the first run after an install needs numba.
        start_over()
        run(*arguments)
    start_over()
    assert loaded_by(*arguments) <= set(used)


@pytest.mark.parametrize("command", ["", "synth", "anonymize", "detect logs", "outsource", "study"])
def test_help_loads_no_large_library(command):
    assert loaded_by(*command.split(), "--help") == set()


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("sharekit s", ["synth", "sample", "schema", "study"]),
        ("sharekit anonymize --sche", ["--schema", "--scheduler"]),
        ("sharekit outsource re", ["release", "resend"]),
        ("sharekit flows x --features k", ["kdd"]),
        ("sharekit synth x --recipe p", ["paper"]),
        ("sharekit study mu", ["multiview"]),
    ],
)
def test_bash_completes(typed, offered):
    # The script that is offered depends on the shell that asks.
    script = f"""
        eval "$(sharekit --show-completion)"
        COMP_WORDS=({typed}); COMP_CWORD={typed.count(" ")}
        _sharekit_completion sharekit; echo "${{COMPREPLY[*]}}"
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    said = subprocess.check_output(
        ["bash", "-c", script], env=os.environ | {"PATH": path}, text=True
    )
    assert sorted(said.split()) == sorted(offered)
