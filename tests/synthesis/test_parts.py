"""A table that does not fit in memory is counted in parts, with the same result."""

import errno
import importlib
import re
import stat

import numpy as np
import pandas as pd
import pytest

import sharekit
from sharekit.encoding import units
from sharekit.encoding.sampled import Limit
from sharekit.evaluate.tables import all_rows
from sharekit.ingest import gathered
from sharekit.ingest.formats import columnar, lines
from sharekit.privacy import records
from sharekit.workflows import drawn
from tests.counted import assert_same_counts, exact_counts
from tests.flows_table import as_csv, as_json, flow_rows
from tests.kdd import private_rows, write_lines
from tests.series.made import sessions

ROWS = flow_rows(2_000)
FLOWS = pd.DataFrame(ROWS)


def in_small_parts(monkeypatch, rows=500):
    monkeypatch.setattr(gathered, "_PART_ROWS", rows)
    monkeypatch.setattr(columnar, "_CHUNK_ROWS", rows)
    monkeypatch.setattr(lines, "_BLOCK_CHARACTERS", 50 * rows)


@pytest.mark.parametrize(("write", "unit"), [(as_csv, None), (as_json, "src_ip")])
def test_parts_change_no_count_and_no_note(tmp_path, monkeypatch, write, unit):
    odd = [row | {"proto": "rare", "src_ip": " 10.1.0.7"} for row in ROWS[:3]]
    text = write([*ROWS[:700], odd[0], *ROWS[700:], *odd[1:]])
    text.insert(1_500, text[9] + ",1,2")
    real = write_lines(tmp_path / "real", text)
    expected, whole = exact_counts(real, unit=unit)
    in_small_parts(monkeypatch)
    found, split = exact_counts(real, unit=unit)
    assert_same_counts(found, expected, tolerance=1e-9)
    assert found["count of units"] == (1_000 if unit else 2_003)
    assert split.owner_notes == whole.owner_notes
    assert "could not be read" in " ".join(split.owner_notes)
    assert split.running_total.runs == whole.running_total.runs + 1


@pytest.mark.parametrize("part_rows", [7, 999])
@pytest.mark.parametrize(
    ("keeps_start", "kept"), [(False, range(0, 95, 10)), (True, range(10))], ids=["unit", "series"]
)
def test_a_giant_unit_keeps_the_same_rows_whatever_lies_between(
    monkeypatch, part_rows, keeps_start, kept
):
    in_small_parts(monkeypatch, part_rows)
    monkeypatch.setattr(units, "MAX_UNIT_ROWS", 10)
    hosts = np.random.default_rng(part_rows).permutation(["big", "BIG "] * 47 + ["Big", *"aabbbc"])
    table = pd.DataFrame({"host": hosts, "bytes": 1})
    table["packets"] = table.groupby(table["host"].str.lower().str.strip()).cumcount()
    found = []
    for part in units.by_unit(private_rows(table).parts, "host", keeps_start=keeps_start):
        places = pd.Series(part.text.columns["packets"].cells().to_pylist()).astype(int)
        found += places.groupby(part.units).agg(list).tolist()
    assert sorted(found, key=len) == [[0], [0, 1], [0, 1, 2], list(kept)]
    assert private_rows(table, "host").notes()[0].startswith("85 row(s) were left out")


def test_the_real_rows_wait_in_a_private_folder_that_a_full_disk_does_not_leave(
    tmp_path, monkeypatch
):
    def full(file, chunk):
        (folder,) = tmp_path.iterdir()
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        assert len(list(folder.iterdir())) > 4
        raise OSError(errno.ENOSPC, "No space left on device")

    in_small_parts(monkeypatch)
    monkeypatch.setattr(records, "_write", full)
    with pytest.raises(sharekit.OutputError, match="No space left"):
        sharekit.synth(FLOWS, epsilon=6.7, output=tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


def test_a_small_table_is_never_written_down(monkeypatch):
    monkeypatch.setattr("sharekit.cluster.parts.Shelf.new_file", None)
    assert exact_counts(FLOWS, unit="src_ip")[0]["count of units"] == 1_000


def test_series_that_are_too_many_to_hold_are_drawn_again_alike(tmp_path, monkeypatch):
    monkeypatch.setattr(drawn, "_HELD_RECORDS", 0)
    options = {"series": "session", "recipe": "classes", "max_length": 4}
    release = sharekit.synth(sessions(700), epsilon=6.7, output=tmp_path / "out.csv", **options)
    written = pd.read_csv(tmp_path / "out.csv")
    assert release.rows == len(written)
    assert release.statement["data"]["series"]["count"] == written["session"].nunique()
    assert list(release.table["load"]) == list(written["load"])


def test_a_draft_covers_the_rows_that_its_sample_misses(monkeypatch):
    table = FLOWS.assign(level=1.0, zone="usual")
    table.loc[1_234, ["level", "zone"]] = [-2_345.678, "rare"]
    expected = sharekit.schema(table)
    in_small_parts(monkeypatch)
    workflow = importlib.import_module("sharekit.workflows.schema")
    monkeypatch.setattr(workflow, "_TYPED_BY", Limit(rows=100, cells=0))
    assert sharekit.schema(table).text == expected.text
    level, zone = (expected.schema.columns[name] for name in ("level", "zone"))
    assert (level.low, level.decimals, zone.values) == (-10_000, 3, ("rare", "usual"))


def test_a_report_takes_its_rows_from_every_part(tmp_path, monkeypatch):
    in_small_parts(monkeypatch)
    monkeypatch.setattr(all_rows, "LIMIT", Limit(rows=900, cells=0))
    options = {"recipe": "classes", "unit": "src_ip", "report": tmp_path / "report.html"}
    inputs = sharekit.synth(FLOWS, epsilon=6.7, rows=300, **options).evaluation.inputs
    real, held = (int(re.sub(r"\D", "", inputs[role])) for role in ("real", "holdout"))
    assert (real + held, held % 2) == (len(FLOWS), 0)
