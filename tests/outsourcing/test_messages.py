import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from sharekit.errors import InputError, OutputError
from sharekit.outsource.analyst import Analyst, Method
from sharekit.outsource.messages import Terms
from sharekit.workflows.outsource_analyst import outsource_analyse, outsource_propose
from sharekit.workflows.outsource_owner import outsource_status
from tests.outsourcing.exchange import begin, play_round, release, write_capture


def edit(name, change):
    Path(name).write_text(json.dumps(json.loads(Path(name).read_text()) | change))


def bands(low, sensitivity):
    return {"bands": [{"low": low, "sensitivity": sensitivity}]}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (bands(0, 0), "out of range"),
        (bands(0, 501), "out of range"),
        (bands(-1, 5), "out of range"),
        (bands(10**30, 5), "out of range"),
        (bands(0, 2.5), "bands.0.sensitivity"),
        (bands(True, 5), "bands.0.low"),
        (bands(0, "5"), "bands.0.sensitivity"),
        (bands(0, float("nan")), "malformed"),
        ({"bands": []}, "bands"),
        ({"band_of_series": []}, "each of the 3 series"),
        ({"band_of_series": [0, 0, 1]}, "each of the 3 series"),
        ({"band_of_series": [0, 0, -1]}, "band_of_series.2"),
        ({"epsilon": 100}, "epsilon"),
        ({"terms": "0" * 64}, "other terms"),
        ({"round": 2}, "out of order"),
        ({"round": 0}, "round"),
        ({"version": 2}, "version 1"),
        ({"format": "other"}, "format"),
        ({"terms": "x" * 2**21}, "too large"),
    ],
)
def test_a_bad_proposal_is_refused_by_name_and_costs_nothing(change, cause):
    begin()
    edit("client.proposal-001.json", change)
    with pytest.raises(InputError, match=rf"client\.proposal-001\.json.*{cause}"):
        release(1)
    assert outsource_status("site.ledger").guarantee.rounds == 0


@pytest.mark.parametrize("text", [b"", b"[]", b"[" * 100_000, b"\xff\xfe", b'{"format": 1'])
def test_a_file_that_is_no_message_is_refused_by_name(text):
    begin()
    Path("client.proposal-001.json").write_bytes(text)
    with pytest.raises(InputError, match=r"proposal-001\.json is malformed"):
        release(1)
    with pytest.raises(InputError, match=r"proposal-001\.json is malformed"):
        outsource_propose("other.state", "client.proposal-001.json")
    with pytest.raises(InputError, match=r"proposal-001\.json: it is no analyst's state"):
        outsource_propose("client.proposal-001.json")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"scores": [[0] * 8] * 2}, "3 series of 8 windows"),
        ({"scores": [[0] * 8, [0] * 8, [0] * 7]}, "3 series of 8 windows"),
        ({"scores": [[0.5] * 8] * 3}, "scores.0.0"),
        ({"scores": [[10**30] * 8] * 3}, "scores.0.0"),
        (bands(0, 0), "out of range"),
        ({"round": 2}, "out of order"),
        ({"terms": ""}, "other terms"),
    ],
)
def test_a_bad_release_is_refused_by_name_and_changes_nothing(change, cause):
    begin()
    release(1)
    before = Path("client.state").read_bytes()
    edit("site.release-001.json", change)
    with pytest.raises(InputError, match=rf"site\.release-001\.json.*{cause}"):
        outsource_analyse("client.state", "site.release-001.json")
    assert Path("client.state").read_bytes() == before


def test_replays_and_mixed_up_files_are_refused_by_name():
    begin()
    play_round(1)
    play_round(2)
    with pytest.raises(InputError, match=r"proposal-001\.json is a replay"):
        release(1)
    edit("client.proposal-002.json", bands(0, 1) | {"band_of_series": [0, 0, 0]})
    with pytest.raises(InputError, match=r"proposal-002\.json is a replay"):
        release(2)
    with pytest.raises(InputError, match=r"release-002\.json is a replay"):
        outsource_analyse("client.state", "site.release-002.json")
    with pytest.raises(InputError, match="holds the terms, not the release"):
        outsource_analyse("client.state", "site.terms.json")
    with pytest.raises(OutputError, match=r"client\.state exists"):
        outsource_propose("client.state", "site.terms.json")


def test_the_stored_analyst_acts_as_one_that_never_stopped():
    begin(rounds=13)
    write_capture("day.pcap", np.random.default_rng(0).poisson([[3], [4], [60]], (3, 96)))
    terms = Terms.read(Path("site.terms.json"))
    running = Analyst.begin(terms.mechanism, terms.class_numbers(), Method())
    for number in range(1, 13):
        scores = np.array(json.loads(release(number))["scores"])
        expected = running.receive(running.proposal, scores)
        report = outsource_analyse("client.state", f"site.release-{number:03}.json")
        assert list(report.findings["flagged"]) == list(expected.gaps.flagged)
        assert list(report.proposed.sensitivity) == list(running.proposal.bands.sensitivity)
        assert report.frozen == running.frozen
    last = Path("client.proposal-013.json").read_bytes()
    assert outsource_propose("client.state", output="again").files[0].read_bytes() == last
    assert not outsource_propose("client.state", relearn=True).frozen


def test_a_stopped_analysis_can_be_repeated():
    begin()
    shutil.copy("client.state", "before.state")
    play_round(1)
    outsource_analyse("before.state", "site.release-001.json")
    for name in ("proposal-002.json", "findings-001.csv"):
        assert Path(f"before.{name}").read_bytes() == Path(f"client.{name}").read_bytes()


def test_a_name_that_looks_like_a_formula_stays_text():
    begin(series=["=1+1", "192.0.2.1", 'a,"b"'])
    play_round(1)
    rows = csv.DictReader(Path("client.findings-001.csv").read_text().splitlines())
    assert [row["series"] for row in rows] == ["'=1+1", "192.0.2.1", 'a,"b"']
