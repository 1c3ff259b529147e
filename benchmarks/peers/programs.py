"""How to start the peers that cannot be installed beside sharekit."""

import subprocess
import sys
from pathlib import Path

from benchmarks import ROOT
from benchmarks.inputs.tables import KDD_SCHEMA
from benchmarks.jobs import FailedError

_HERE = Path(__file__).parent


def mst(real: Path, epsilon: object, output: object) -> list[object]:
    steps = ["torch==2.13.0"], ["smartnoise-synth==1.0.8", "packaging"]
    python = _side_python("smartnoise", sys.executable, *steps)
    return [python, _HERE / "smartnoise_mst.py", real, KDD_SCHEMA, epsilon, output]


def ask_tensorflow_privacy(script: str, folder: Path) -> None:
    """The script reads its problem from the folder, and writes its answers there."""
    requirements = ["tensorflow==2.15.*", "tensorflow-privacy==0.9.0", "setuptools"]
    python = _side_python("tensorflow-privacy", "python3.11", requirements)
    run = subprocess.run([python, _HERE / script, folder], capture_output=True, text=True)
    if run.returncode:
        sys.exit(run.stderr)


def _side_python(name: str, base_python: str, *install_steps: list[str]) -> Path:
    """The interpreter of `.venv-NAME`, which is built on first use, one pip call a step."""
    folder = ROOT / f".venv-{name}"
    python, stamp = folder / "bin" / "python", folder / "installed"
    if not stamp.exists() or stamp.read_text() != repr(install_steps):
        installs = ([python, "-m", "pip", "install", "-q", *step] for step in install_steps)
        for command in ([base_python, "-m", "venv", "--clear", folder], *installs):
            if subprocess.run(command, stdout=sys.stderr).returncode:
                raise FailedError(f"{folder.name} could not be built")
        stamp.write_text(repr(install_steps))
    return python
