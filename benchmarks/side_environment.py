"""Virtual environments for peers that cannot be installed beside sharekit."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def side_python(name: str, base_python: str, *install_steps: list[str]) -> Path:
    """The interpreter of `.venv-NAME`, which is built on first use, one pip call a step."""
    folder = ROOT / f".venv-{name}"
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    stamp = folder / "installed"
    if not stamp.exists() or stamp.read_text() != repr(install_steps):
        subprocess.run([base_python, "-m", "venv", "--clear", folder], check=True)
        for requirements in install_steps:
            subprocess.run([python, "-m", "pip", "install", "-q", *requirements], check=True)
        stamp.write_text(repr(install_steps))
    return python
