"""Parquet folders as their writers leave them, and one running total however data is saved."""

import shutil

import pandas as pd
import pytest

import sharekit
from sharekit.encoding.frame import read_frame
from sharekit.encoding.rows import read_rows
from sharekit.ingest.table import open_table
from sharekit.privacy.history import History
from sharekit.privacy.plan import Plan, Spent
from sharekit.privacy.statement import Guarantee
from tests.counted import write_parts
from tests.flows_table import as_json, flow_rows
from tests.kdd import EXAMPLE, write_lines

ROWS = flow_rows(2_000)
FLOWS = pd.DataFrame(ROWS)


def test_a_folder_is_read_as_pandas_reads_it(tmp_path):
    table = FLOWS[:40].assign(zone=["a/b c=d", "50%", None, "é"] * 10)
    table.to_parquet(tmp_path / "t", partition_cols=["zone", "label"])
    for name in ("_SUCCESS", ".part.parquet.crc", "README.md"):
        (tmp_path / "t" / name).touch()
    cells = read_frame(tmp_path / "t").cells.astype(str)
    assert sorted(cells[["src_ip", "zone", "label"]].to_numpy().tolist()) == sorted(
        table[["src_ip", "zone", "label"]].fillna("").to_numpy().tolist()
    )


def test_parts_are_read_in_the_order_of_their_numbers(tmp_path):
    folder = write_parts(tmp_path / "t", FLOWS[:11], 12)
    (folder / "part-10.parquet").rename(folder / "part-10")
    assert list(read_frame(folder).cells["src_ip"]) == list(FLOWS["src_ip"][:11])


def test_the_command_names_its_output_after_the_folder(run, tmp_path):
    write_parts(tmp_path / "flows", FLOWS, 2)
    result = run("synth", "flows/", "--epsilon", 6.7, "--recipe", "classes", "--rows", 9)
    assert result.returncode == 0, result.stderr
    assert pd.read_parquet(tmp_path / "flows.synthetic.parquet").shape == (9, FLOWS.shape[1])


def test_folders_that_would_miscount_are_refused(tmp_path):
    with pytest.raises(sharekit.InputError, match="no Parquet file"):
        sharekit.synth(tmp_path, epsilon=1)
    folder = write_parts(tmp_path / "t", FLOWS[:9], 2)
    with pytest.raises(sharekit.OutputError, match="pass for real rows"):
        sharekit.synth(folder, epsilon=1, output=folder / "out.parquet")
    with pytest.raises(sharekit.UsageError, match="twice"):
        sharekit.synth([folder, folder / "part-1.parquet"], epsilon=1)
    shutil.copy(folder / "part-1.parquet", folder / "part-1.parquet.bak")
    with pytest.raises(sharekit.InputError, match=r"parquet\.bak.*a copy"):
        sharekit.synth(folder, epsilon=1)


@pytest.mark.parametrize("mark", ["_delta_log/0.json", ".hoodie/x", "metadata/v1.metadata.json"])
@pytest.mark.parametrize("given", [".", "t", "t/data"])
def test_a_table_that_keeps_its_earlier_versions_is_refused(tmp_path, mark, given):
    (tmp_path / "t" / mark).parent.mkdir(parents=True)
    (tmp_path / "t" / mark).touch()
    write_parts(tmp_path / "t" / "data", FLOWS[:1], 1)
    with pytest.raises(sharekit.InputError, match="a row several times"):
        sharekit.synth(tmp_path / given, epsilon=1)


def test_no_part_is_missed_and_no_index_is_a_column(tmp_path):
    folder = write_parts(tmp_path / "t", FLOWS[:9].assign(__null_dask_index__=0), 3)
    (folder / "part-1.parquet").rename(folder / "part-1.parquet.gzip")
    pd.DataFrame().to_parquet(folder / "empty.parquet")
    cells = read_frame(folder).cells
    assert (list(cells), list(cells["src_ip"])) == (list(FLOWS), list(FLOWS["src_ip"][:9]))


def public_shape(folder):
    with open_table(folder) as table:
        return table.layout, table.schema, len(table.premises)


def test_a_row_that_sorts_first_does_not_choose_the_header(tmp_path):
    table = FLOWS[:9].drop(columns="label")
    forms = [table, table.iloc[:, ::-1], table.rename(columns=str.upper)]
    for number, form in enumerate(forms):
        (tmp_path / f"label=m{number}").mkdir()
        form.to_parquet(tmp_path / f"label=m{number}" / "0.parquet")
    expected = public_shape(tmp_path)
    (tmp_path / "label=a").mkdir()
    for form in forms:
        # Nor does one that repeats the names, or a file with no extension.
        pd.DataFrame([list(form)], columns=list(form)).to_parquet(tmp_path / "label=a" / "0")
        assert public_shape(tmp_path) == expected


@pytest.mark.parametrize("first_rows", [0, 1])
def test_numbered_columns_are_known_by_the_rows_of_all_parts(tmp_path, first_rows):
    kdd = pd.read_csv(EXAMPLE, header=None, nrows=20).rename(columns=str)
    kdd[:first_rows].assign(**{"1": "odd"}).to_parquet(tmp_path / "0.parquet")
    kdd.to_parquet(tmp_path / "1.parquet")
    assert public_shape(tmp_path)[1].name == "nsl-kdd"


def test_runs_add_up_however_the_same_data_is_saved_or_read(tmp_path, monkeypatch):
    monkeypatch.setenv("SHAREKIT_HOME", str(tmp_path))

    def runs(source, unit=None, **options):
        with open_table(source, **options) as table:
            history = History(read_rows(table, unit).fingerprint)
        return history.record(Guarantee.of(Plan((), Spent(1, 0)), unit="one row")).runs

    table = FLOWS[:99]
    table.to_csv(tmp_path / "bare.csv", header=False, index=False)
    table.to_parquet(tmp_path / "hive", partition_cols=["label"])
    kdd = pd.read_csv(EXAMPLE, header=None, nrows=99)
    assert [
        runs(table),
        runs(table.iloc[::-1, ::-1].assign(label="normal")),
        runs(table, label="proto"),
        runs(tmp_path / "bare.csv", header=False),
        runs(tmp_path / "hive"),
        runs(write_lines(tmp_path / "t.json", as_json(ROWS[:99])), "src_ip"),
    ] == [1, 2, 3, 4, 5, 6]
    assert [runs(kdd), runs(kdd, schema="none"), runs(kdd.iloc[:, :-1])] == [1, 2, 3]
    assert [runs(FLOWS[99:198]), runs(kdd[1:])] == [1, 1]
