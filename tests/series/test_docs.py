"""The manual's commands run as written."""

import importlib
import re
import shlex

import pytest

from sharekit.ingest.traffic.simulate import simulate
from tests.kdd import ROOT
from tests.series.made import seeded, sessions


@pytest.mark.usefixtures("_brief_training")
def test_the_commands(run, tmp_path, monkeypatch):
    noise = seeded(monkeypatch)
    monkeypatch.setattr(
        importlib.import_module("sharekit.privacy.ledger"), "SecureStream", lambda: noise
    )
    simulate(1_000).write(tmp_path / "trace.pcap")
    sessions(1_000).to_csv(tmp_path / "events.csv", index=False)
    page = (ROOT / "docs" / "sequences.md").read_text(encoding="utf-8")
    said = ""
    for line in "".join(re.findall("```sh\n(.*?)```", page, re.DOTALL)).splitlines():
        result = run(*shlex.split(line)[1:])
        assert result.returncode == 0, result.stderr
        said += result.stderr
    assert re.search(r"packets in [\d,]+ flows to trace.synthetic.pcap", said)
    for name in ("trace.html", "events.html"):
        assert "set aside from" in (tmp_path / name).read_text(encoding="utf-8")
