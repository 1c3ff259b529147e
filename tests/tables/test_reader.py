import csv
import gzip
import io
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sharekit import InputError
from sharekit.ingest.schema import Schema
from tests.kdd import NAMES, changed, codes, example_lines, read, write_lines

LINES = example_lines(150)
HEADER = ",".join(NAMES)
BODY = "\n".join(LINES) + "\n"
HEADED = f"{HEADER}\n{BODY}"
FRAME = pd.read_csv(io.StringIO(HEADED))
ARFF_HEAD = "% note\n@RELATION x\n" + "".join(f"@attribute '{name}' real\n" for name in NAMES)

SAVED_AS = {
    "header": HEADED,
    "crlf": HEADED.replace("\n", "\r\n"),
    "cr": BODY.replace("\n", "\r"),
    "no final newline": BODY.strip(),
    "bom": "\ufeff" + HEADED,
    "utf-16": HEADED.replace(",", "\t").encode("utf-16"),
    "gzip under another name": gzip.compress(BODY.encode()),
    "semicolons": BODY.replace(",", ";"),
    "decimal commas": HEADED.replace(",", ";").replace(".", ","),
    "full-width": HEADED.replace("tcp", "\uff54cp").replace(",0.", ",\uff10\uff0e"),
    "misspelt name": HEADED.replace("same_src_port_rate", "same_src_ip_rate"),
    "pipes": BODY.replace(",", "|"),
    "padded": HEADED.replace(",", " , "),
    "upper case": HEADED.upper(),
    "spaced names": f"{HEADER.replace('_', ' ').title()}\n{BODY}",
    "other names": f"{HEADER.replace('label', 'attack').replace('difficulty', 'level')}\n{BODY}",
    "empty rows": "\n\n" + HEADED.replace("\n", "\n\n" + "," * 42 + "\n"),
    "title": f"Lab traffic, May\n\n{HEADED}",
    "padded title in cp1252": f"Trafic d'\xe9t\xe9{',' * 42}\n{HEADED}".encode("cp1252"),
    "title, no header": f"Lab traffic\n{BODY}",
    "separator hint": f"sep=,\n{HEADED}",
    "footer": f"{HEADED}150 rows\n",
    "repeated header": "\n".join([HEADER, *LINES[:70], HEADER, *LINES[70:]]),
    "header in the middle only": "\n".join([*LINES[:7], HEADER, *LINES[7:]]),
    "trailing commas": HEADED.replace("\n", ",\n"),
    "trailing commas, no header": BODY.replace("\n", ",\n"),
    "trailing commas, not in the header": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "trailing commas on some rows": "\n".join(x + "," * (i % 3) for i, x in enumerate(LINES)),
    "all quoted": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "pandas index": FRAME.to_csv(),
    "pandas numbering": FRAME.set_axis(range(43), axis=1).to_csv(index=False),
    "R numbering": FRAME.set_axis([f"V{n + 1}" for n in range(43)], axis=1).to_csv(quoting=2),
    "one huge line": "\n".join([LINES[0], "1," * 99_999, *LINES[1:]]),
    "arff with quotes": f"{ARFF_HEAD}@data\n" + BODY.replace("tcp", " 't\\cp'"),
    "floats": FRAME.astype({"duration": float, "land": float}).to_csv(index=False),
    "arff": f"{ARFF_HEAD}@DATA\n% rows\n{BODY}",
    "parquet": FRAME.set_index(FRAME.index.astype(str)).to_parquet(),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return read(write_lines(tmp_path_factory.mktemp("clean") / "clean.csv", LINES))[1]


def saved(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def assert_one_row_more_at_most(found, expected):
    found, expected = (Counter(map(tuple, codes(rows).tolist())) for rows in (found, expected))
    assert expected <= found
    assert (found - expected).total() <= 1


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_users_save_it_reads_like_the_clean_one(tmp_path, clean, form):
    _, encoded = read(saved(tmp_path, SAVED_AS[form]))
    assert np.array_equal(codes(encoded.cells), codes(clean.cells))
    assert encoded.content_hash == clean.content_hash


@pytest.mark.parametrize(
    "frame",
    [FRAME, FRAME.set_axis(range(43), axis=1), FRAME.astype(str), FRAME.astype("category")],
)
def test_a_dataframe_reads_like_the_file(clean, frame):
    assert np.array_equal(codes(read(frame)[1].cells), codes(clean.cells))


def test_order_and_optional_columns_do_not_change_which_data_it_is(clean):
    table, encoded = read(FRAME.iloc[::-1, -2::-1])
    assert list(table.schema.columns) == NAMES[-2::-1]
    assert encoded.content_hash == clean.content_hash
    assert read(FRAME.iloc[1:])[1].content_hash != clean.content_hash


def test_headings_are_kept_as_given_and_label_finds_an_unusual_one():
    frame = FRAME.rename(columns={"label": " Verdict"}).iloc[:, ::-1]
    assert read(frame, label="verdict")[0].layout.headings == tuple(frame.columns)
    with pytest.raises(InputError, match="' Verdict' is not in the schema"):
        read(frame)
    with pytest.raises(InputError, match="no label column 'result'"):
        read(frame, label="result")


@pytest.mark.parametrize("first", [changed(LINES[0], service="secret"), ",".join(["secret"] * 43)])
def test_a_data_row_is_never_the_header(tmp_path, first):
    path = write_lines(tmp_path / "t.csv", [first, *LINES])
    assert read(path)[0].layout.headings is None
    with pytest.raises(InputError, match="header=None"):
        read(pd.read_csv(path))


odd_cells = st.sampled_from(["", '"', 'a"b', '"a', "nan", "-inf", "1e999", "\0", "1,5", ";", "é"])
odd_lines = st.one_of(
    st.text(st.characters(codec="utf-8", exclude_characters="\r\n"), max_size=60),
    st.sampled_from(["@relation x", changed(LINES[0], difficulty=""), "x" * 70_000]),
    st.dictionaries(st.sampled_from(NAMES), odd_cells).map(lambda c: changed(LINES[0], **c)),
)


@given(odd_lines, st.sampled_from([0, 1, 75, 150]))
def test_one_more_line_changes_no_other_row_and_stops_nothing(tmp_path_factory, clean, line, at):
    path = write_lines(tmp_path_factory.mktemp("odd") / "t.csv", [*LINES[:at], line, *LINES[at:]])
    table, encoded = read(path)
    assert (list(table.schema.columns), table.layout.headings) == (NAMES, None)
    for found, expected in ((encoded.cells, clean.cells), (encoded.ballots, clean.ballots)):
        assert_one_row_more_at_most(found, expected)


@pytest.mark.parametrize("odd", [-0.0, np.nan, 0.5, "text", "0\0", None])
def test_one_odd_cell_of_a_dataframe_changes_no_other_row(odd):
    frame = FRAME.assign(label=(FRAME["label"] != "normal") * 1.0)
    extra = frame.iloc[:1].assign(label=odd, land=odd, serror_rate=odd)
    (_, found), (_, expected) = read(pd.concat([extra, frame])), read(frame)
    assert_one_row_more_at_most(found.cells, expected.cells)
    assert_one_row_more_at_most(found.ballots, expected.ballots)


def test_a_header_alone_settles_the_separator_and_the_width(tmp_path):
    lines = ["serror_rate;rerror_rate;count", *["0,5;0,5;"] * 120, "1,0;0,5;7"]
    table, encoded = read(write_lines(tmp_path / "t.csv", lines))
    assert (table.layout.delimiter, len(table.schema.columns)) == (";", 3)
    assert len(codes(encoded.cells)) == 121


@pytest.mark.parametrize(
    ("first", "headings"),
    [
        ("alert,drop,alice", None),
        ("alert,drop,bad", None),
        ("drop,alert,label", ("drop", "alert", "label")),
    ],
)
def test_values_that_are_also_column_names_make_no_header(tmp_path, first, headings):
    values = {"alert": ["alert", "none"], "drop": ["drop", "pass"], "label": ["good", "bad"]}
    columns = {name: {"type": "category", "values": own} for name, own in values.items()}
    schema = Schema(version=1, name="t", label="label", columns=columns)
    path = write_lines(tmp_path / "t.csv", [first, *["none,pass,good"] * 9])
    assert read(path, schema=schema)[0].layout.headings == headings


def test_values_outside_the_schema_are_reported(tmp_path):
    odd = [changed(LINES[0], service="quic"), changed(LINES[0], count=900, label="normal")]
    odd += [changed(LINES[0], label="ransom"), "1,2,3"]
    _, encoded = read(write_lines(tmp_path / "t.csv", LINES + odd))
    notes = "\n".join(encoded.findings.notes())
    assert len(codes(encoded.cells)) == 152
    for expected in (
        "1 line(s)",
        "1 row(s)",
        "'quic'",
        "'ransom'",
        "count: 1 value(s) out of range",
    ):
        assert expected in notes


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        ("\n \n", "it is empty"),
        ("a,b\n1,2\n", "2 column"),
        (bytes(range(256)) * 9, "not text"),
        (gzip.compress(BODY.encode())[:-99], "damaged or cut short"),
        (b"PAR1junk", "damaged or cut short"),
        (ARFF_HEAD, "no @data"),
        ("x" * 17_000_000, "line of over"),
        ("1," * 5_000, "5,001 column"),
        (
            "\n".join(changed(x, difficulty="7" * (i % 2)) for i, x in enumerate(LINES)),
            "add a header",
        ),
        (HEADED.replace("difficulty", "class"), "both mean label"),
        (HEADED.replace("difficulty", "sensor"), "'sensor' is not in the schema"),
    ],
    ids=range(12),
)
def test_a_wrong_file_is_refused_by_name_and_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=f"table.csv.*{cause}"):
        read(saved(tmp_path, content))


@pytest.mark.parametrize(
    ("name", "rows", "columns", "has_header"),
    [
        ("KDDTrain+.txt.gz", 125_973, 43, False),
        ("KDDTrain+_20Percent.txt.gz", 25_192, 43, False),
        ("KDDTest+.txt.gz", 22_544, 43, False),
        ("KDDTest-21.txt.gz", 11_850, 43, False),
        ("KDDTest+.arff.gz", 22_544, 42, True),
        ("variants/KDDTest+_cr-line-ends.csv.gz", 22_543, 43, False),
        ("variants/kdd_train_header-42col.csv.gz", 9_999, 42, True),
        ("variants/kdd99_dotted-labels_head2000.csv.gz", 2_000, 42, False),
    ],
)
def test_every_published_form_fits_the_schema_whole(data, name, rows, columns, has_header):
    table, encoded = read(data / "nsl-kdd" / name)
    assert (len(codes(encoded.cells)), len(table.schema.columns)) == (rows, columns)
    assert (table.layout.headings is not None) == has_header
    assert encoded.findings.notes() == []
