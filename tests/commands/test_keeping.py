"""A slip of the finger after -o must not cost a key, a secret or a ledger."""

import re
from pathlib import Path

import pytest

from tests.commands.cases import CASES

SLIPS = [
    (case.line, output)
    for case in CASES.values()
    for output in re.findall(r"\bout\.\w+", case.line)
]


@pytest.mark.parametrize(("line", "output"), SLIPS)
@pytest.mark.parametrize("kept", ["site.key", "bundle.secret.json", "site.ledger"])
def test_no_output_replaces_one(line, output, kept, run, start_over):
    start_over()
    Path(output).write_bytes(content := Path(kept).read_bytes())
    result = run(*line.split())
    assert result.returncode == 2
    assert re.search(rf"{output} holds a (key|secret|ledger)", result.stderr)
    assert Path(output).read_bytes() == content
