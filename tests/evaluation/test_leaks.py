"""Leaks must fail, clean releases must pass, and what was not tested must not look passed."""

import json

import numpy as np
import pandas as pd
import pytest

import sharekit
from sharekit.encoding.frame import read_frame
from sharekit.evaluate.tables import inference
from sharekit.evaluate.tables.identifiers import report_identifiers

ATTACKS = ("membership", "attribute_inference", "singling_out")


def statuses(real, release, holdout=None, **options):
    """Without the label no detector is trained, which these tests do not need."""
    real, release, holdout = (
        table if table is None else table.drop(columns="label")
        for table in (real, release, holdout)
    )
    found = sharekit.evaluate(real, release, holdout=holdout, **options)
    return found, {check.name: check.status for check in found.checks}


def jittered(real, change):
    numbers = real.select_dtypes("number").drop(columns="difficulty")
    noise = np.random.default_rng(0).normal(size=numbers.shape)
    return real.assign(**change(numbers, noise))


LEAKS = {
    "a copy": lambda real, fresh: real.sample(frac=1, random_state=1),
    "a copy of half": lambda real, fresh: real[::2],
    "5% copied": lambda real, fresh: pd.concat([fresh[150:], real[:150]]),
    "jittered by 2% of each value": lambda real, _: jittered(real, lambda x, z: x * (1 + z / 50)),
    "jittered by 1% of each spread": lambda real, _: jittered(
        real, lambda x, z: x + z * x.std().to_numpy() / 100
    ),
    "one column blanked": lambda real, _: real.assign(service="other"),
    "one column shifted": lambda real, _: real.assign(land=real["land"] + 1),
    "every number off by one": lambda real, _: jittered(real, lambda x, z: abs(x + np.sign(z))),
    "jittered by a count": lambda real, _: jittered(real, lambda x, z: x + np.sign(z) * (x > 1)),
}


@pytest.mark.parametrize("with_holdout", [True, False])
@pytest.mark.parametrize("leak", LEAKS)
def test_a_leak_fails(parts, leak, with_holdout):
    real, holdout, fresh = parts
    found, status = statuses(real, LEAKS[leak](real, fresh), holdout if with_holdout else None)
    assert found.verdict == "fail"
    assert status["copies"] == "fail"


def test_a_small_table_cannot_hide_in_a_large_release(traffic):
    real, fresh = traffic[:100], traffic[100:]
    assert statuses(real, fresh)[1]["copies"] != "fail"
    found, status = statuses(real, pd.concat([fresh, real[:30]]))
    assert status["copies"] == "fail"
    assert "of the real rows" in found.checks[0].finding


def test_copies_fail_where_two_sensors_saw_every_row(parts):
    twice, fresh = pd.concat([parts[0][:1_000]] * 2), parts[2][:1_000]
    assert statuses(twice, twice[:500])[1]["copies"] == "fail"
    assert statuses(twice, pd.concat([fresh, twice[:200]]))[1]["copies"] == "not tested"
    is_held = np.random.default_rng(0).random(len(twice)) < 0.3
    real, holdout = twice[~is_held], twice[is_held]
    assert statuses(real, pd.concat([fresh, real[:250]]), holdout)[1]["copies"] == "fail"
    assert statuses(real, fresh, holdout)[1]["copies"] == "pass"


def test_jittered_copies_cannot_hide_among_rows_that_keep_their_distance():
    rng = np.random.default_rng(0)
    real = pd.DataFrame(100 + rng.random((4_000, 2)), columns=["a", "b"]).assign(c=0.0)
    real.loc[0, "c"] = 1
    blurred = pd.DataFrame(100 + rng.random((4_000, 2)), columns=["a", "b"])
    blurred["c"] = 0.05 * (np.arange(4_000) > 400)
    copies = real[:200] + rng.normal(0, 5e-4, (200, 3))
    real, blurred, copies = (table.assign(label="") for table in (real, blurred, copies))
    assert statuses(real, blurred)[1]["copies"] == "pass"
    assert statuses(real, pd.concat([blurred, copies]))[1]["copies"] == "fail"


def test_a_holdout_too_small_to_show_copies_does_not_pass_them(traffic):
    real, holdout, fresh = traffic[:9_000], traffic[9_000:9_200], traffic[9_200:9_600]
    copies = jittered(real[:21], lambda x, z: x * (1 + z / 50))
    assert statuses(real, pd.concat([fresh, copies]), holdout)[1]["copies"] != "pass"


@pytest.mark.parametrize("anonymized", [False, True])
@pytest.mark.parametrize("rest", ["", ",1,2,normal,more"])
def test_a_damaged_row_of_a_release_is_not_passed(tmp_path, anonymized, rest):
    paths = tmp_path / "real.csv", tmp_path / "out.csv"
    real = flows(np.random.default_rng(0), 100)
    real.to_csv(paths[0], index=False)
    release = real if anonymized else flows(np.random.default_rng(1), 100)
    text = release.to_csv(index=False).replace("10.1.0.", "198.18.0.")
    paths[1].write_text(f"{text}1700000000,{real['src_ip'][0]}{rest}\n")
    found = sharekit.evaluate(*paths, anonymized=anonymized)
    assert found.as_json()["checks"]["unread_rows"]["status"] == "not tested"


def test_the_real_table_may_be_in_several_files(tmp_path):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    real = flows(np.random.default_rng(0), 200).drop(columns="src_ip")
    real[:100].to_csv(paths[0], index=False)
    real[100:].to_csv(paths[1], index=False)
    assert "row for row" in sharekit.evaluate(paths, real).checks[0].finding


def test_every_attack_catches_a_copy_and_its_control_does_not(parts):
    real, holdout, _ = parts
    found, status = statuses(real, real[:2_900], holdout)
    assert [status[name] for name in ATTACKS] == ["fail"] * 3
    for attack in found.figures["privacy"]["membership"].values():
        assert attack["auc"]["low"] > 0.9
        assert attack["control"]["auc"]["low"] < 0.5 < attack["control"]["auc"]["high"]


@pytest.mark.parametrize("seed", range(5))
def test_fresh_rows_pass(traffic, seed):
    rows = traffic.sample(frac=1, random_state=seed)
    assert statuses(rows[:1_500], rows[1_500:3_000], rows[3_000:3_700])[0].verdict == "pass"


def test_repeats_that_are_common_in_real_traffic_are_no_copies(traffic):
    rng = np.random.default_rng(0)
    real, release, holdout = (traffic.iloc[rng.zipf(1.3, 3_000) % 10_000] for _ in range(3))
    assert statuses(real, release, holdout)[0].verdict == "pass"
    assert statuses(real, release)[1]["copies"] == "pass"


def test_a_copy_fails_even_if_no_row_is_unique(traffic):
    real = pd.concat([traffic[:40]] * 10)
    assert statuses(real, real[::-1])[1]["copies"] == "fail"


def test_without_a_holdout_the_attacks_are_not_passed(parts):
    real, _, fresh = parts
    found, status = statuses(real, fresh)
    assert status == {"copies": "pass", **dict.fromkeys(ATTACKS, "not tested")}
    assert found.verdict == "incomplete"
    assert "passed" not in found.headline


@pytest.mark.parametrize(
    ("choose", "cause"),
    [
        (lambda real, holdout: holdout[holdout["service"] != "private"], "another distribution"),
        (lambda real, holdout: real[:1_000], "not held out"),
        (lambda real, holdout: pd.concat([holdout, real[:100]]), "not held out"),
        (lambda real, holdout: holdout[:50], "at least 100 rows"),
    ],
)
def test_an_unfit_holdout_is_no_control(parts, choose, cause):
    real, holdout, fresh = parts
    found, status = statuses(real, fresh, choose(real, holdout))
    assert [status[name] for name in ATTACKS] == ["not tested"] * 3
    assert cause in found.figures["privacy"]["control"]


def test_a_copy_cannot_hide_behind_a_holdout_of_training_rows(parts):
    real = parts[0]
    assert statuses(real, real[:2_000], real[:2_000])[0].verdict == "fail"


def test_an_attack_that_crashes_gives_no_report(parts, tmp_path, monkeypatch):
    def crash(*_):
        raise MemoryError

    monkeypatch.setattr(inference, "single_out", crash)
    real, holdout, fresh = parts
    with pytest.raises(MemoryError):
        statuses(real, fresh, holdout, output=tmp_path / "report.html")
    assert not list(tmp_path.iterdir())


def test_an_attack_beyond_the_claimed_epsilon_is_named(parts):
    real, holdout, fresh = parts
    found, _ = statuses(real, pd.concat([fresh[600:], real[:600]]), holdout, epsilon=0.1)
    assert "more than its stated epsilon allows" in found.checks[1].finding


def test_a_release_made_without_privacy_fails(parts, tmp_path):
    real, _, fresh = (part.drop(columns="label")[:300] for part in parts)
    fresh.to_csv(tmp_path / "out.csv", index=False)
    statement = {"epsilon": None, "delta": None, "unit": "one row"}
    (tmp_path / "out.csv.privacy.json").write_text(json.dumps(statement))
    assert sharekit.evaluate(real, tmp_path / "out.csv").verdict == "fail"


def test_values_that_only_one_table_has_do_not_make_a_holdout_look_foreign():
    rng = np.random.default_rng(0)
    real, release, holdout = (
        pd.DataFrame({"service": [f"s{i}" for i in rng.integers(0, 60, 150)], "label": "normal"})
        for _ in range(3)
    )
    assert statuses(real, release, holdout)[0].figures["privacy"]["control"] == "holdout"


def flows(rng, rows=900, hosts="10.1.0.{}"):
    ports = rng.integers(1_024, 65_000, rows)
    return pd.DataFrame(
        {
            "ts": 1_700_000_000 + rng.random(rows).round(6) * 86_400,
            "src_ip": [hosts.format(host) for host in rng.integers(1, 50, rows)],
            "src_port": ports,
            "bytes": rng.choice([60, 1_500], rows),
            "label": "normal",
        }
    )


def test_real_addresses_fail_and_invented_ones_pass():
    rng = np.random.default_rng(0)
    real, invented = flows(rng), flows(rng, hosts="198.18.0.{}")
    assert statuses(real, invented)[1]["identifiers"] == "pass"
    invented.loc[5, "src_ip"] = real["src_ip"][0]
    assert statuses(real, invented)[1]["identifiers"] == "fail"


def test_common_rows_copied_with_their_times_fail():
    rng = np.random.default_rng(0)
    real, fresh = (flows(rng).drop(columns=["src_ip", "src_port"]) for _ in range(2))
    assert statuses(real, fresh)[0].verdict != "fail"
    assert statuses(real, pd.concat([fresh, real[:45]]))[1]["copies"] == "fail"


def test_rows_that_differ_in_the_last_digit_are_ranked_rightly():
    rng = np.random.default_rng(0)
    real, fresh = (flows(rng, 1_500).drop(columns=["ts", "src_ip"]) for _ in range(2))
    for table in (real, fresh):
        table["src_port"] = 60_000 + table["src_port"] % 4_000
        table.loc[0, "src_port"] = 1
    assert statuses(real, fresh)[1]["copies"] != "fail"


def test_a_copy_cannot_hide_behind_a_holdout_that_was_copied_too(parts):
    real, holdout, _ = parts
    found, status = statuses(real, pd.concat([real, holdout]), holdout)
    assert status == {"copies": "fail", **dict.fromkeys(ATTACKS, "not tested")}
    assert "repeats the holdout's rows" in found.checks[1].finding


def test_a_scan_that_takes_each_port_once_is_not_copied_by_chance_hits():
    rng = np.random.default_rng(0)
    real = pd.DataFrame({"dst_port": rng.permutation(3_000)[:1_500], "label": "scan"})
    drawn = real.assign(dst_port=rng.integers(0, 3_000, len(real)))
    assert statuses(real, drawn)[1]["copies"] != "fail"
    assert statuses(real, real[::-1])[1]["copies"] == "fail"


def test_one_row_a_second_is_not_copied_by_chance_hits():
    rng = np.random.default_rng(0)
    real, drawn = (
        pd.DataFrame(
            {"ts": 1_700_000_000 + seconds, "state": rng.choice(list("abc"), 900), "label": "ok"}
        )
        for seconds in (np.arange(900), rng.integers(0, 900, 900))
    )
    assert statuses(real, drawn)[1]["copies"] == "pass"
    assert statuses(real, real[:800])[1]["copies"] == "fail"


def test_a_constant_table_is_no_copy_of_another():
    constant = pd.DataFrame({"bytes": [60] * 200, "label": "normal"})
    assert statuses(constant, constant)[1]["copies"] != "fail"


@pytest.mark.parametrize(
    ("column", "value", "released_in", "spelled"),
    [
        ("src_ip", "10.1.0.7", "src_ip", "10.1.0.7:443"),
        ("src_ip", "10.1.0.7", "src_ip", "::ffff:10.1.0.7"),
        ("src_ip", "10.1.0.7", "src_ip", "167837703"),
        ("src_ip", "10.1.0.7", "state", "from 10.1.0.7"),
        ("src_ip", "fd00:0:0:0:0:0:0:7", "note", "[FD00::7]:80"),
        ("src_mac", "a4:5e:60:aa:bb:01", "src_mac", "A4-5E-60-AA-BB-01"),
        ("user", "alice", "user", "Alice"),
    ],
)
def test_a_real_identifier_fails_in_any_spelling_and_column(column, value, released_in, spelled):
    rows = pd.DataFrame({"bytes": range(40), "state": "open"})
    real = read_frame(rows.assign(**{column: value}))
    for text, status in ((spelled, "fail"), ("198.18.0.1", "pass")):
        release = read_frame(rows.assign(**{released_in: text}), like=real)
        assert report_identifiers(real, release).checks[0].status == status


def test_columns_that_only_the_release_has_are_not_passed(parts):
    real, holdout, fresh = (part[:400] for part in parts)
    found, status = statuses(real, fresh.assign(original=real["src_bytes"].to_numpy()), holdout)
    assert (found.verdict, status["added_columns"]) == ("incomplete", "not tested")
