"""A table's header, separator, width and schema do not hang on a few rows."""

import csv
import io
import os
import threading

import pytest

import sharekit
from sharekit import InputError
from sharekit.privacy.stream import SecureStream
from tests.kdd import NAMES, changed, example_lines, write_lines
from tests.tables.test_reader import opened, saved

LINES = example_lines(600)
ODD = changed(LINES[0], service="only-one", duration="long")
MIXED = [f"tcp,{n},0.{n},{'benign' if n % 4 else 'attack'}" for n in range(600)]


def synth(tmp_path, lines, **options):
    path, stream = write_lines(tmp_path / "t.csv", lines), SecureStream(_key=b"l" * 32)
    return sharekit.synth(path, epsilon=6.7, recipe="classes", _stream=stream, **options)


def layout_of(tmp_path, lines, **options):
    table, _ = opened(write_lines(tmp_path / "t.csv", lines), **options)
    return table.schema.name, list(table.schema.columns), table.layout


@pytest.mark.parametrize(
    ("header", "top", "rows"),
    [
        ([], ODD, LINES),
        ([], changed(LINES[0], difficulty=""), LINES),
        ([], "tcp,1,2," + "a;b;" * 9, MIXED),
        (["alpha,beta,gamma,delta"], "tcp,many,long,benign", MIXED),
        (["alpha,beta,gamma,delta"], "alpha,1,2,benign", MIXED),
        (["alpha,beta,gamma,delta"], "tcp,1,2,x;bytes;proto;port;flags;size;ttl;rate;time", MIXED),
    ],
    ids=range(6),
)
def test_odd_rows_at_the_top_change_no_layout(tmp_path, header, top, rows):
    expected = layout_of(tmp_path, [*header, *rows])
    assert layout_of(tmp_path, [*header, *[top] * 120, *rows]) == expected


@pytest.mark.parametrize(
    ("header", "top", "rows", "unit"),
    [
        ([], ODD, LINES[:50], "service"),
        ([], changed(LINES[0], difficulty=""), LINES[:50], "service"),
        ([], ODD, LINES[:50], "column_3"),
        (["alpha,beta,gamma,delta"], "alpha,beta,long,delta", MIXED[:50], "alpha"),
    ],
    ids=range(4),
)
def test_a_unit_with_most_of_the_rows_changes_no_layout(tmp_path, header, top, rows, unit):
    expected = layout_of(tmp_path, [*header, *rows], named=[unit])
    assert layout_of(tmp_path, [*header, *[top] * 200, *rows], named=[unit]) == expected


@pytest.mark.parametrize("more", [299, 301])
def test_where_one_row_could_tip_the_reader_synthesis_refuses_either_way(tmp_path, more):
    with pytest.raises(InputError, match="those of nsl-kdd; pass"):
        synth(tmp_path, [*[ODD] * more, *LINES[:300]])
    with pytest.raises(InputError, match="--header or --no-header"):
        synth(tmp_path, ["alpha,beta,gamma,delta", *["tcp,a,b,c"] * more, *MIXED[:300]])


def test_a_first_row_of_words_is_no_header_if_one_of_them_recurs(tmp_path):
    with pytest.raises(InputError, match="--header or --no-header"):
        synth(tmp_path, ["secret,oops,wrong,attack", *MIXED * 4])


def test_a_blank_last_column_is_a_column_whatever_the_widths_of_known_schemas(tmp_path):
    lines = [",".join([str(n)] * 12 + ["x" * (n % 2)]) for n in range(50)]
    assert len(layout_of(tmp_path, lines)[1]) == 13


def test_a_pipe_without_a_header_is_read_whole(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=write_lines, args=(tmp_path / "pipe", LINES), daemon=True).start()
    table, rows = opened(tmp_path / "pipe")
    assert (list(table.schema.columns), len(rows)) == (NAMES, len(LINES))


@pytest.mark.parametrize("cell", ["a\nb", "\nb", "a\n", "a,b,c,d\nb", 'a"\n"b', "a\nb,c,d"])
@pytest.mark.parametrize("place", range(3))
def test_a_line_break_in_a_quoted_cell_loses_nothing(tmp_path, cell, place):
    row = tuple(cell if index == place else "1" for index in range(3))
    file = io.StringIO()
    csv.writer(file).writerows([("proto", "bytes", "label"), row, ("x", "2", "y"), row])
    assert opened(saved(tmp_path, file.getvalue()))[1] == [row, ("x", "2", "y"), row]


@pytest.mark.parametrize("place", range(3))
def test_a_line_break_in_a_heading_loses_nothing(tmp_path, place):
    headings = tuple(name + "\n(all)" * (i == place) for i, name in enumerate(NAMES[:3]))
    file = io.StringIO()
    csv.writer(file).writerows([headings, *[("1", "tcp", "http")] * 3])
    table, rows = opened(saved(tmp_path, file.getvalue()))
    assert (table.layout.headings, rows) == (headings, [("1", "tcp", "http")] * 3)
