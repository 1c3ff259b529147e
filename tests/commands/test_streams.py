"""Standard streams that are closed or full, as under a careless cron job."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.kdd import ROOT


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ('"$1" -o - >&-', 2, "error: cannot write to standard output: Bad file"),
        ("--help >/dev/full", 2, "error: No space left on device"),
        ("- -o out.csv <&-", 2, "error: cannot read standard input: Bad file"),
        ('"$1" -o - 2>&-', 0, ""),
        ('"$1" -o - 2>/dev/full', 0, ""),
        ("missing.pcap 2>/dev/full", 2, ""),
    ],
)
def test_the_exit_code_stays_true(tmp_path, line, code, said):
    ended = subprocess.run(
        [
            "sh",
            "-c",
            f'"$0" -m sharekit flows {line}',
            sys.executable,
            ROOT / "examples/office.pcap",
        ],
        cwd=tmp_path,
        env=os.environ | {"PYTHONUNBUFFERED": ""},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (ended.returncode, ended.stderr[: len(said)]) == (code, said)
    assert ended.stderr.count("\n") == bool(said)
    # The table, and no message among its rows.
    assert {row.count(",") for row in ended.stdout.splitlines()} == (set() if code else {18})
