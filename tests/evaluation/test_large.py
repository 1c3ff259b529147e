"""Tables far past the sample's size, which is lowered here. No leak may hide in the other rows."""

import tempfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sharekit
from sharekit.encoding.sampled import Limit
from sharekit.errors import OutputError
from sharekit.evaluate.series import sequences
from sharekit.evaluate.tables import all_rows, equal_rows, identifiers
from sharekit.ingest.spool import KEY, Piles, Spool, keys_of
from sharekit.ingest.traffic.parts import read_series_in_parts
from sharekit.ingest.traffic.series import read_series
from sharekit.progress import silent
from sharekit.workflows import evaluate_table
from tests.kdd import ROOT
from tests.small_limits import shrink_parts

SAMPLE, ROWS = 1_500, 15_000


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    shrink_parts(monkeypatch, 5_000)
    for module in (all_rows, evaluate_table):
        monkeypatch.setattr(module, "LIMIT", Limit(SAMPLE, 0))
    monkeypatch.setattr(sequences, "PART", Limit(8_000, 0))
    monkeypatch.setattr(equal_rows, "_HELD_HASHES", ROWS)
    monkeypatch.setattr(identifiers, "_HELD_VALUES", ROWS)


def flows(seed, rows=ROWS):
    """Sorted by size, so that no stretch of it is like the whole."""
    rng = np.random.default_rng(seed)
    numbers = rng.lognormal(6, 1, (rows, 6)).round(1)
    table = pd.DataFrame(numbers, columns=["bytes", *"abcde"])
    return table.sort_values("bytes", ignore_index=True)


def vetted(real, release, holdout=None, **options):
    found = sharekit.evaluate(real, release, holdout=holdout, **options)
    return found, {check.name: check.status for check in found.checks}


def test_fresh_rows_pass_and_the_samples_are_named(tmp_path):
    found, _ = vetted(flows(0), flows(1), flows(2, 4_000), output=tmp_path / "page.html")
    assert found.verdict == "pass"
    sampling = found.as_json()["sampling"]
    assert sampling["exact_copies_and_identifiers"]["real"] == {"rows": ROWS, "of": ROWS}
    assert sampling["neighbours"]["holdout"] == {"rows": SAMPLE, "of": 4_000}
    assert sampling["neighbours"]["real"] == {"rows": SAMPLE, "of": ROWS}
    assert "1,500 of 15,000 real" in found.highlights[-1]
    assert "1,500 of 4,000" in (tmp_path / "page.html").read_text()
    distance = found.figures["fidelity"]["tvd_by_column"]["bytes"]
    assert distance["release"] < 2 * distance["control"]


@pytest.mark.parametrize(("jitter", "holdout"), [(0, True), (0.002, True), (0.002, False)])
def test_five_percent_of_copies_fail(jitter, holdout):
    real = flows(0)
    copies = real.sample(frac=0.05, random_state=0)
    copies *= 1 + jitter * np.random.default_rng(0).normal(size=copies.shape)
    release = pd.concat([flows(1, ROWS - len(copies)), copies])
    found, status = vetted(real, release, flows(2, 4_000) if holdout else None)
    assert status["copies"] == "fail"
    if not jitter:
        assert found.figures["privacy"]["copies"]["against_holdout"][0]["found"] == pytest.approx(
            0.05
        )


def test_one_real_address_fails_and_a_rare_label_is_learned_and_tested():
    tables = [flows(seed) for seed in range(3)]
    for table, hosts in zip(tables, ("10.1", "198.18", "10.1"), strict=True):
        table["src_ip"] = [f"{hosts}.{n // 250}.{n % 250}" for n in range(ROWS)]
        table["label"] = "normal"
        table.loc[600::1_250, ["a", "label"]] = 0, "worm"
    tables[1].loc[9_876, "src_ip"] = tables[0]["src_ip"][12_345]
    found, status = vetted(*tables)
    assert (status["identifiers"], found.figures["real_identifiers"]) == ("fail", {"src_ip": 1})
    kinds = found.figures["utility"]["trained_on_release"]["by_family"]["families"]
    assert kinds["worm"]["rows"] == 12
    assert kinds["worm"]["recall"] > 0.5
    assert kinds["normal"]["rows"] == ROWS - 12


def test_one_row_a_second_is_not_copied_by_chance_hits():
    rng = np.random.default_rng(0)
    real, drawn = (
        pd.DataFrame({"ts": 1_700_000_000 + seconds, "state": rng.choice(list("abc"), ROWS)})
        for seconds in (rng.permutation(ROWS), rng.integers(0, ROWS, ROWS))
    )
    assert vetted(real, drawn)[1]["copies"] == "pass"
    assert vetted(real, real[: ROWS * 9 // 10])[1]["copies"] == "fail"


def test_series_are_gathered_from_the_whole_table():
    def sessions(seed):
        table = flows(seed).sample(frac=1, random_state=seed)[["bytes", "a"]]
        return table.assign(session=np.arange(ROWS) % 3_000)

    real, release = sessions(0), sessions(1)
    found, status = vetted(real, release, series="session")
    assert status["copies"] == "pass"
    assert "3,000 series, 15,000 records" in found.inputs["real"]
    assert found.figures["sampling"]["series"]["real"]["series"] < 3_000
    release = pd.concat([release.query("session >= 150"), real.query("session < 150")])
    assert vetted(real, release, series="session")[1]["copies"] == "fail"


def test_the_parts_of_a_capture_hold_its_series():
    def listed(flows):
        sizes = map(tuple, np.split(flows.sizes, flows.firsts[1:]))
        return list(zip(flows.start_ns, flows.src_port, flows.dst_port, sizes, strict=True))

    path = ROOT / "examples" / "office.pcap"
    parts = list(read_series_in_parts(path, 4, 20, silent))
    assert len(parts) > 1
    assert sorted(s for part in parts for s in listed(part)) == sorted(listed(read_series(path, 4)))


def test_an_anonymized_table_is_compared_in_step(tmp_path):
    real = flows(0).assign(src_ip=[f"10.1.{n // 250}.{n % 250}" for n in range(ROWS)], note="-")
    release = real.assign(src_ip=real["src_ip"].str.replace("10.1.", "172.201."))
    release.loc[0, "note"] = f"to {real['src_ip'][ROWS - 1]}"
    real.loc[0, "note"] = "to them"
    paths = tmp_path / "real.csv", tmp_path / "release.csv"
    for table, path in zip((real, release), paths, strict=True):
        table.to_csv(path, index=False)
    found, status = vetted(*paths, anonymized=True)
    assert (status["addresses"], found.figures["rows"]) == ("fail", ROWS)
    assert "1 real IPv4 address, such as 10.1.59.249, in the column note" in found.checks[0].finding
    release[:-1].to_csv(paths[1], index=False)
    with pytest.raises(sharekit.InputError, match="14,999 rows, and the original has 15,000"):
        vetted(*paths, anonymized=True)


def test_piles_keep_each_key_together_and_in_order():
    numbers = np.arange(3_000)
    rows = pa.table({KEY: keys_of(numbers % 700), "number": numbers})
    parts = [part.to_pandas() for part in Piles(500, (rows[at:][:300] for at in numbers[::300]))]
    assert max(map(len, parts)) <= 500
    groups = [list(own) for part in parts for _, own in part.groupby(KEY)["number"]]
    assert sorted(groups) == [list(range(first, 3_000, 700)) for first in range(700)]


def test_a_spool_has_no_name_and_says_where_it_found_no_room(tmp_path, monkeypatch):
    table = pa.table({"text": ["real"]})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    spool = Spool([table], held_bytes=0)
    assert (list(spool), list(tmp_path.iterdir())) == ([table], [])
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(OutputError, match=r"gone: .* set TMPDIR"):
        Spool([table], held_bytes=0)
