"""`evaluate` on series: against closed forms, shuffled rows and planted copies."""

import itertools
import json
import re

import numpy as np
import pandas as pd
import pytest

import sharekit
from sharekit.encoding.frame import read_frame
from sharekit.errors import InputError
from sharekit.evaluate.series.dynamics import LAGS, measure_dynamics
from sharekit.evaluate.series.packets import openings
from sharekit.evaluate.series.sequences import from_frames
from sharekit.ingest.traffic.handshakes import mend_openings
from sharekit.ingest.traffic.series import Series
from sharekit.ingest.traffic.simulate import simulate
from tests.series.made import sessions


def dynamics(real, release, max_length=64):
    frame = read_frame(real)
    frames = [frame, read_frame(release, like=frame)]
    return measure_dynamics(*map(next, from_frames(frames, "session", max_length)))


def test_autocorrelation_and_transitions_meet_their_closed_forms():
    rng, count, length = np.random.default_rng(0), 1_500, 20
    levels = [rng.normal(size=count)]
    for _ in range(length - 1):
        levels.append(0.8 * levels[-1] + 0.6 * rng.normal(size=count))
    flips = (rng.random((count, length)) < 0.1).cumsum(axis=1) + np.arange(count)[:, None]
    columns = {"level": np.ravel(levels, "F"), "side": np.where(flips.ravel() % 2, "a", "b")}
    real = pd.DataFrame({"session": np.repeat(np.arange(count), length), **columns})
    shuffled = real.assign(**{name: rng.permutation(values) for name, values in columns.items()})
    found, decay = dynamics(real, shuffled), 0.8 ** np.array(LAGS)
    spearman = 6 / np.pi * np.arcsin(decay / 2)
    assert found.autocorrelations["level"].real == pytest.approx(spearman, abs=0.04)
    assert found.autocorrelations["side"].real == pytest.approx(decay, abs=0.04)
    assert found.autocorrelations["side"].release == pytest.approx(0 * decay, abs=0.04)
    assert found.errors["transitions"].release == pytest.approx(0.9 - 0.5, abs=0.02)
    assert found.errors["length"].release == found.errors["values"].release == 0


def test_series_are_put_in_time_order_and_cut():
    real = sessions(300)
    found = dynamics(real, real[real["step"] < 6].sort_values("time"), max_length=6)
    assert [figure.release for figure in found.errors.values()] == pytest.approx([0] * 5)
    assert len(found.lengths.real) == 6


def test_handshakes_are_told_apart_and_mended():
    flows = ["Sak", "SSaak", "S", "Sr", "SaR", "Sk", "Sd", "Sad", "Sark", "kd"]
    packets = {"S": (0, 2), "a": (1, 18), "k": (0, 16), "d": (1, 24), "r": (1, 20), "R": (0, 4)}
    directions, flags = np.array([packets[letter] for letter in "".join(flows)]).T
    tcp, lengths = np.full(len(flows), 6), np.array(list(map(len, flows)))
    series = Series(*[tcp] * 5, lengths, flags, flags, directions, flags)
    mended = {"completed": 4 / 9, "failed": 5 / 9, "invalid": 0}
    assert openings(mend_openings(series)) == pytest.approx(mended)
    assert openings(series) == pytest.approx(
        {"completed": 2 / 9, "failed": 3 / 9, "invalid": 4 / 9}
    )


def test_later_requests_are_mended_too_and_no_syn_has_a_payload():
    packets = {"S": (0, 2), "B": (1, 2), "a": (1, 18), "k": (0, 16), "d": (1, 24), "r": (1, 20)}
    flows = {"SakSSd": "Sakkkd", "SrSak": "SrSak", "SakrSddd": "SakrSakd", "Bdd": "Sak", "S": "S"}
    (directions, flags), wanted = (
        np.array([packets[letter] for letter in "".join(side)]).T
        for side in (flows, flows.values())
    )
    tcp, lengths = np.full(len(flows), 6), np.array(list(map(len, flows)))
    mended = mend_openings(Series(*[tcp] * 5, lengths, flags, flags, directions, flags))
    assert [mended.directions.tolist(), mended.flags.tolist()] == wanted.tolist()
    assert not mended.sizes[mended.flags & 2 != 0].any()


def test_every_short_flow_is_mended_to_valid_openings():
    packets = {"S": (0, 2), "a": (1, 18), "k": (0, 16), "d": (1, 24), "r": (1, 20)}
    flows = list(itertools.product(packets, repeat=6))
    directions, flags = np.array([packets[letter] for flow in flows for letter in flow]).T
    sixes = np.full(len(flows), 6)
    mended = mend_openings(Series(*[sixes] * 6, flags, flags, directions, flags))
    letters = {flag: letter for letter, (_, flag) in packets.items()}
    for flow in mended.flags.reshape(-1, 6):
        for opening in re.findall("S[Sa]*[^S]*", "".join(letters[flag] for flag in flow)):
            assert re.fullmatch("S+a[Sa]*k.*|[Sar]+", opening), flow


def test_a_capture_with_a_real_address_fails(tmp_path):
    for name, seed in (("real", 0), ("release", 1)):
        path, made = tmp_path / f"{name}.pcap", simulate(60, seed=seed)
        made.write(path)
        host = bytes([198, 18, *divmod(made.hosts[0][made.series.ip_version == 4][0], 256)])
        path.write_bytes(path.read_bytes().replace(host, bytes([10, 1, 2, 3])))
    found = sharekit.evaluate(tmp_path / "real.pcap", path, epsilon=1)
    (failed,) = (check for check in found.checks if check.status == "fail")
    assert "(1 of address), such as '10.1.2.3'" in failed.finding
    assert found.as_json()["guarantee"]["unit"] == "all packets of one 5-tuple"


def test_a_release_is_judged_as_series_by_its_statement(table, tmp_path):
    found = sharekit.evaluate(
        table[0], table[1].files[0], holdout=sessions(1_000, seed=1), output=tmp_path / "page.html"
    )
    figures = json.loads(json.dumps(found.as_json(), allow_nan=False))
    assert found.verdict == "pass"
    assert figures["series"]["max_length"] == 16
    assert figures["series"]["errors"]["transitions"]["release"] < 0.05
    assert figures["forecast"]["trained_on_release"] > 0.97
    assert figures["utility"]["trained_on_release"]["binary"]["xgb"]["accuracy"] > 0.97
    assert figures["privacy"]["allowed_by_epsilon"]["epsilon"] == table[1].statement["epsilon"]
    assert "which series it was made from" in (tmp_path / "page.html").read_text()


def test_disguised_copies_of_whole_series_fail():
    real = sessions(600).drop(columns="label")
    leak = real.assign(session=pd.factorize(real["session"])[0], load=real["load"] + 1)
    holdout = sessions(600, seed=1).drop(columns="label")
    found = sharekit.evaluate(real, leak, holdout=holdout, series="session")
    assert {"copies", "membership"} <= {c.name for c in found.checks if c.status == "fail"}


def test_a_synthetic_capture_is_known_by_its_statement(capture):
    found = sharekit.evaluate(capture[0], capture[1].files[0])
    figures = found.as_json()
    assert found.verdict == "incomplete"
    assert figures["real_identifiers"] == {}
    assert figures["handshakes"]["release"]["invalid"] < 0.05
    assert figures["series"]["errors"]["autocorrelation"]["release"] < 0.1
    assert figures["series"]["tvd_by_column"].keys() >= {"payload bytes", "gap (s)", "service"}


def test_too_few_series_or_no_such_column_are_refused():
    with pytest.raises(InputError, match="it has 10 series"):
        sharekit.evaluate(sessions(10), sessions(50), series="session")
    with pytest.raises(InputError, match="no column 'host'"):
        sharekit.evaluate(sessions(50), sessions(50), series="host")
