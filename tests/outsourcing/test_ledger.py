import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from sharekit.cli.app import build_app
from sharekit.errors import InputError, OutputError, SharekitError, UsageError
from sharekit.outsource.series import SeriesList
from sharekit.privacy.stream import SecureStream
from sharekit.workflows.outsource import outsource
from sharekit.workflows.outsource_analyst import outsource_analyse, outsource_propose
from sharekit.workflows.outsource_owner import (
    outsource_init,
    outsource_release,
    outsource_resend,
    outsource_status,
)
from tests.kdd import ROOT
from tests.outsourcing.exchange import START, TERMS, begin, play_round, release, write_capture


def spent(ledger="site.ledger"):
    return outsource_status(ledger).guarantee.series_epsilon


def test_a_retry_gives_the_same_bytes_whatever_the_data():
    begin()
    first = release(1)
    write_capture("other.pcap", np.full((3, 8), 90))
    proposal = Path("client.proposal-001.json")
    proposal.write_text(json.dumps(json.loads(proposal.read_text()), indent=4, sort_keys=True))
    assert release(1) == release(1, data="other.pcap") == release(1, data="gone.pcap") == first
    assert spent() == 8 * 4


def test_an_empty_round_is_charged_and_final_like_any_other():
    begin(epsilon=20, max_count=5)
    Path("wrong.csv").write_text(f"time,host\n{START - 1},192.0.2.1\n")
    command = ["outsource", "release", "site.ledger", "client.proposal-001.json", "wrong.csv"]
    assert "NO EVENT" in CliRunner().invoke(build_app(), [*command, "--dry-run"]).stderr
    assert spent() == 0
    assert "The round is final" in CliRunner().invoke(build_app(), command).stderr
    empty = Path("site.release-001.json").read_bytes()
    assert np.mean(json.loads(empty)["scores"]) < 1
    assert release(1) == play_round(1) == empty
    assert spent() == 8 * 80
    assert np.mean(json.loads(release(2))["scores"]) > 3


def test_later_rounds_count_the_same_thing():
    begin(series=["198.51.100.1"])
    release(1, by="destination", sum="bytes")
    play_round(1)

    def tally(**options):
        files = ("site.ledger", "client.proposal-002.json", "day.pcap")
        return outsource_release(*files, dry_run=True, **options).tally

    assert tally().counted == 120
    assert tally(by="").counted == tally(by="source").counted == 0


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ("10.1.0.0/16", "10.0.0.0/8", True),
        ("10.1.2.3", "10.0.0.0/8", True),
        ("2001:db8::1", "2001:db8::/32", True),
        ("web", "*", True),
        ("11.0.0.0/8", "10.0.0.0/8", False),
        ("a00::/8", "10.0.0.0/8", False),
        ("web/1", "web", False),
    ],
)
def test_series_overlap_if_an_event_could_be_in_both(ours, theirs, expected):
    one, other = SeriesList([ours]), SeriesList([theirs])
    assert one.overlaps(other.keys) == other.overlaps(one.keys) == expected


def test_findings_and_figures_replace_no_part_of_an_exchange():
    begin()
    release(1)
    shutil.copy("client.state", "other.state")
    for name in ("site.ledger", "other.state", "site.terms.json"):
        with pytest.raises(OutputError, match=name):
            outsource_analyse("client.state", "site.release-001.json", output=name)
        with pytest.raises(OutputError, match=name):
            outsource("day.pcap", **TERMS, json_output=name)


def test_the_other_party_cannot_send_control_codes_to_the_terminal():
    begin()
    for name, change in (
        ("client.proposal-001.json", {"\x1b[2J\n": 1}),
        ("site.terms.json", {"series": ["a", "b", "\x1b[2J"]}),
    ):
        Path(name).write_text(json.dumps(json.loads(Path(name).read_text()) | change))
    with pytest.raises(InputError, match="malformed") as refusal:
        release(1)
    assert str(refusal.value).isprintable()
    with pytest.raises(InputError, match="printable name"):
        outsource_propose("new.state", "site.terms.json")


def test_a_spent_budget_stops_releases_but_not_resending():
    begin(rounds=None, budget=70)
    first, _ = play_round(1), play_round(2)
    assert not Path("client.proposal-003.json").exists()
    third = json.loads(Path("client.proposal-002.json").read_text()) | {"round": 3}
    Path("client.proposal-003.json").write_text(json.dumps(third))
    with pytest.raises(InputError, match=r"budget of site\.ledger is spent: ε = 64 per series"):
        release(3)
    assert outsource_resend("site.ledger", 1, output="again").files[0].read_bytes() == first
    terms = outsource_resend("site.ledger", "terms", output="terms").files[0]
    assert terms.read_bytes() == Path("site.terms.json").read_bytes()
    with pytest.raises(UsageError, match="no round 3"):
        outsource_resend("site.ledger", 3)


def test_only_the_scores_depend_on_the_data(monkeypatch):
    """With the same noise, a change to one cell changes one score and nothing else."""
    begin()
    counts, releases = np.zeros((3, 8), int), []
    for count in (0, 900):
        counts[1, 2] = count
        write_capture("day.pcap", counts)
        monkeypatch.setenv("SHAREKIT_HOME", f"machine-{count}")
        copy = shutil.copy("site.ledger", f"{count}.ledger")
        releases.append(json.loads(release(1, copy, _stream=SecureStream(_key=b"k" * 32))))
    without, with_it = (np.array(one.pop("scores")) for one in releases)
    assert (with_it - without == counts.clip(max=500)).all()
    assert releases[0] == releases[1]
    statements = [Path(f"{n}.release-001.json.privacy.json").read_bytes() for n in (0, 900)]
    assert statements[0] == statements[1]
    assert list(json.loads(statements[0]).items())[1:3] == [("epsilon", 4), ("series_epsilon", 32)]


def test_a_lying_analyst_gets_no_more_than_the_cap():
    begin(windows=4_000, epsilon=0.5)
    write_capture("day.pcap", np.repeat([[0], [30]], 4_000, axis=1))
    proposal = Path("client.proposal-001.json")
    lie = {"bands": [{"low": 0, "sensitivity": 1}]}
    proposal.write_text(json.dumps(json.loads(proposal.read_text()) | lie))
    quiet, loud, _ = np.array(
        json.loads(release(1, _stream=SecureStream(_key=b"k" * 32)))["scores"]
    )
    assert loud.mean() - quiet.mean() == pytest.approx(4, abs=0.25)
    assert np.log((loud >= 4).sum() / (quiet >= 4).sum()) == pytest.approx(2, abs=0.25)


def test_a_dry_run_and_a_failed_run_spend_nothing():
    begin()
    report = outsource_release("site.ledger", "client.proposal-001.json", "day.pcap", dry_run=True)
    assert (report.tally.counted, report.tally.at_other_times, report.files) == (120, 240, ())
    for options in (
        {"data": "gone.pcap"},
        {"data": ["day.pcap", "./day.pcap"]},
        {"output": "no/folder.json"},
        {"output": "site.ledger"},
        {"output": "site.terms.json"},
        {"by": "port"},
    ):
        with pytest.raises(SharekitError):
            release(1, **options)
    assert spent() == 0


def test_rounds_can_skip_ahead_but_not_overlap_or_run_into_the_future():
    begin()
    play_round(1)
    with pytest.raises(UsageError, match="overlaps earlier rounds"):
        release(2, start=START + 7)
    with pytest.raises(UsageError, match="is not over"):
        release(2, start=int(time.time()))
    assert json.loads(release(2, start=START + 11))["start"] == START + 11
    with pytest.raises(UsageError, match="already answered"):
        release(2, start=START + 19)
    assert outsource_status("site.ledger").span.start == START + 19


def test_an_old_copy_cannot_release_a_round_again():
    begin()
    shutil.copy("site.ledger", "backup.ledger")
    first = release(1)
    Path("site.ledger").rename("moved.ledger")
    with pytest.raises(InputError, match=r"backup\.ledger is an old copy"):
        release(1, "backup.ledger")
    assert release(1, "moved.ledger") == first


def test_a_new_ledger_cannot_cover_the_cells_of_a_deleted_one():
    begin()
    release(1)
    Path("site.ledger").unlink()
    with pytest.raises(UsageError, match="has released some of these series"):
        outsource_init("new.ledger", **TERMS | {"series": ["192.0.2.0/24"], "start": START + 7})
    assert outsource_init("a.ledger", **TERMS | {"start": START + 8}).other_ledgers_epsilon == 32
    assert outsource_init("b.ledger", **TERMS, allow_overlap=True).other_ledgers_epsilon == 32
    assert outsource_init("c.ledger", **TERMS | {"series": ["other"]}).other_ledgers_epsilon == 0


def test_two_ledgers_begun_together_cannot_both_release():
    outsource_init("twin.ledger", **TERMS)
    begin()
    release(1)
    outsource_propose("twin.state", "twin.terms.json")
    with pytest.raises(UsageError, match="has released some of these series"):
        outsource_release("twin.ledger", "twin.proposal-001.json", "day.pcap")


def test_a_ledger_is_private_and_replaces_nothing():
    begin()
    assert Path("site.ledger").stat().st_mode & 0o777 == 0o600
    before = {
        name: Path(name).read_bytes() for name in ("site.ledger", "site.terms.json", "day.pcap")
    }
    for name in before:
        with pytest.raises(OutputError):
            outsource_init(name, **TERMS)
    assert before == {name: Path(name).read_bytes() for name in before}


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: b"",
        lambda text: text[:5_000],
        lambda text: b"a,b\n" * 500,
        lambda text: text.replace(b'rounds\\":3', b'rounds\\":9'),
        lambda text: text.replace(b'"scores"', b'"Scores"'),
    ],
)
def test_a_damaged_ledger_is_refused_by_name(damage):
    begin()
    release(1)
    Path("site.ledger").write_bytes(damage(Path("site.ledger").read_bytes()))
    with pytest.raises(InputError, match=r"site\.ledger"):
        release(1)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("epsilon", 0),
        ("epsilon", float("nan")),
        ("epsilon", float("inf")),
        ("cap_ratio", 0),
        ("windows", 2),
        ("max_count", 10**12),
        ("rounds", 0),
        ("window", "0s"),
        ("window", "soon"),
        ("start", "02/03/2026"),
        ("budget", 5),
    ],
)
def test_a_bad_option_is_named(option, value):
    with pytest.raises(UsageError, match=f"--{option.replace('_', '-')}"):
        outsource_init("site.ledger", **TERMS | {"rounds": None, option: value})
    assert not list(Path().iterdir())


def test_names_can_be_kept_from_the_analyst():
    begin(hide_names=True)
    play_round(1)
    sent = [*Path().glob("*.json"), *Path().glob("client.*")]
    assert not [path for path in sent if b"192.0.2" in path.read_bytes()]
    assert "series-3" in Path("client.findings-001.csv").read_text()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_kill_at_any_line_or_a_race_never_spends_twice():
    command = [sys.executable, "-m", "tests.outsourcing.crashes"]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert int(result.stdout) > 100
