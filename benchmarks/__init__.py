"""`python -m benchmarks` times every feature; docs/performance.md has the method."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
