"""What docs/protection.md says stays with the owner is written for the owner alone."""

import os
from pathlib import Path

import pytest

import sharekit
from tests.kdd import ROOT

EXAMPLES = ROOT / "examples"


@pytest.fixture
def _lax_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHAREKIT_HOME", str(tmp_path / "state"))
    before = os.umask(0)
    yield
    os.umask(before)


@pytest.mark.usefixtures("_lax_folder")
def test_only_what_is_meant_to_be_sent_can_be_read_by_others():
    office, key = EXAMPLES / "office.pcap", sharekit.keygen("site.key")
    sharekit.anonymize(office, "send.pcap", key=key)
    sharekit.anonymize("send.pcap", "reversed.pcap", key=key, reverse=True)
    sharekit.evaluate(office, "send.pcap", output="report.html", json_output="report.json")
    sharekit.flows(office, "flows.csv")
    sharekit.schema("flows.csv", output="draft.toml")
    made = sharekit.multiview(office, "send-bundle", views=2, secret="secret.json")
    sharekit.reveal(made.secret, sharekit.views(made.bundle, "send-views").folder, "true.pcap")
    terms = {"series": EXAMPLES / "logins-hosts.txt", "start": "2026-03-02", "window": "1h"}
    sharekit.outsource_init("site.ledger", epsilon=1, output="send-terms.json", **terms)
    outputs = {"output": "preview.svg", "json_output": "preview.json"}
    sharekit.outsource(EXAMPLES / "logins.csv.gz", epsilon=1, rounds=2, **terms, **outputs)

    kept = [p for p in Path().rglob("*") if p.is_file() and not p.parts[0].startswith("send")]
    assert len(kept) >= 12
    assert [path for path in kept if path.stat().st_mode & 0o077] == []
