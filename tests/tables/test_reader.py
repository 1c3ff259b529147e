import bz2
import csv
import gzip
import io
import lzma
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sharekit import InputError, UsageError
from sharekit.encoding.frame import read_frame
from sharekit.ingest.formats import lines as lines_module
from sharekit.ingest.gathered import gather
from sharekit.ingest.schema import Schema
from sharekit.ingest.table import open_table
from tests.kdd import NAMES, changed, example_lines, write_lines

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
    "bzip2": bz2.compress(HEADED.encode()),
    "xz": lzma.compress(HEADED.encode()),
    "spaces": HEADED.replace(",", "  "),
    "json lines": FRAME.to_json(orient="records", lines=True),
    "zeek": "#separator \\x09\n#fields\t" + HEADED.replace(",", "\t") + "#close\tnow\n",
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
    return read_frame(write_lines(tmp_path_factory.mktemp("clean") / "clean.csv", LINES)).values


def saved(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def opened(source, *arguments, **options):
    """As synthesis reads it: the table, and its rows of text."""
    with open_table(source, *arguments, **options) as table:
        columns = gather(table).columns.values()
    return table, list(zip(*(c.texts.take(c.indices).to_pylist() for c in columns), strict=True))


def assert_one_row_more_at_most(found, expected):
    assert Counter(expected) <= Counter(found)
    assert len(found) <= len(expected) + 1


def assert_same_values(found, expected):
    rows = found[found["label"].isin(expected["label"])].iloc[:, -43:]
    assert rows.to_numpy().tolist() == expected.to_numpy().tolist()


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_users_save_it_reads_like_the_clean_one(tmp_path, clean, form):
    path = saved(tmp_path, SAVED_AS[form])
    assert opened(path)[0].schema.name == "nsl-kdd"
    assert_same_values(read_frame(path).values, clean)


@pytest.mark.parametrize(
    "frame",
    [FRAME, FRAME.set_axis(range(43), axis=1), FRAME.astype(str), FRAME.astype("category")],
)
def test_a_dataframe_reads_like_the_file(clean, frame):
    assert_same_values(read_frame(frame).values, clean)


def test_headings_are_kept_as_given_and_label_finds_an_unusual_one():
    frame = FRAME.rename(columns={"label": " Result"}).iloc[:, ::-1]
    table, _ = opened(frame, label="result")
    assert (table.layout.headings, table.schema.label) == (tuple(frame.columns), "label")
    with pytest.raises(InputError, match="no label column 'kind'"):
        opened(frame, label="kind")


@pytest.mark.parametrize("first", [changed(LINES[0], service="secret"), ",".join(["secret"] * 43)])
def test_a_data_row_is_never_the_header(tmp_path, first):
    path = write_lines(tmp_path / "t.csv", [first, *LINES])
    assert opened(path)[0].layout.headings is None
    with pytest.raises(InputError, match="header=None"):
        opened(pd.read_csv(path))


WORDS = ["tcp,web,benign", "udp,dns,benign", "icmp,ping,attack"] * 9
MIXED = [f"tcp,{n},0.{n},benign" for n in range(30)]


@pytest.mark.parametrize(
    ("first", "rows", "options", "is_header"),
    [
        ("proto,service,label", WORDS, {}, True),
        ("tcp,web,benign", WORDS, {}, False),
        ("tcp,secret,unheard", WORDS, {}, False),
        ("tcp,web,benign", WORDS, {"header": True}, True),
        ("alpha,beta,gamma", WORDS, {}, None),
        ("alpha,beta,gamma", WORDS, {"label": "Gamma"}, True),
        ("alpha,beta,gamma", WORDS, {"header": False}, False),
        ("f1,f2,f3", WORDS, {}, True),
        ("alpha,beta,gamma,delta", MIXED, {}, True),
        ("secret,987654321,oops,unheard", MIXED, {}, False),
        ("secret,NaN,-,unheard", MIXED, {}, False),
        ("secret,,,unheard", MIXED, {}, False),
        ("secret,oops,wrong,benign", MIXED, {}, False),
    ],
)
def test_what_passes_for_a_header_without_a_schema(tmp_path, first, rows, options, is_header):
    path = write_lines(tmp_path / "t.csv", [first, *rows])
    if is_header is None:
        with pytest.raises(InputError, match="--header or --no-header"):
            opened(path, **options)
    else:
        headings = opened(path, **options)[0].layout.headings
        assert headings == (tuple(first.split(",")) if is_header else None)


odd_cells = st.sampled_from(["", '"', 'a"b', '"a', "nan", "-inf", "1e999", "\0", "1,5", ";", "é"])
odd_lines = st.one_of(
    st.text(st.characters(codec="utf-8", exclude_characters="\r\n"), max_size=60),
    st.sampled_from(["@relation x", changed(LINES[0], difficulty=""), "x" * 170_000, "{}", "["]),
    st.dictionaries(st.sampled_from(NAMES), odd_cells).map(lambda c: changed(LINES[0], **c)),
)


@given(odd_lines, st.sampled_from([0, 1, 75, 150]))
def test_one_more_line_changes_no_other_row_and_stops_nothing(tmp_path_factory, line, at):
    path = write_lines(tmp_path_factory.mktemp("odd") / "t.csv", [*LINES[:at], line, *LINES[at:]])
    table, rows = opened(path)
    assert (list(table.schema.columns), table.layout.headings) == (NAMES, None)
    assert_one_row_more_at_most(rows, [tuple(line.split(",")) for line in LINES])


@given(
    st.lists(st.tuples(*[st.text('ab,;"\n ').map("x{}y".format)] * 3), min_size=1, max_size=6),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_quoted_text_reads_as_the_csv_module_wrote_it(tmp_path_factory, texts, quoting):
    # Lines that hold nothing are dropped.
    rows = [("1", *(re.sub("\n[^ab]*", "\nz", t) for t in row), "2", "3", "4") for row in texts]
    file = io.StringIO()
    csv.writer(file, quoting=quoting).writerows([[f"column{n}" for n in range(7)], *rows])
    assert opened(saved(tmp_path_factory.mktemp("quoted"), file.getvalue()))[1] == rows


def test_rows_quoted_inside_one_field_stay_one_row(tmp_path, monkeypatch):
    monkeypatch.setattr(lines_module, "_BLOCK_CHARACTERS", 3_000)
    inner = changed(LINES[0], service='"x\n' + BODY + 'y"')
    _, rows = opened(write_lines(tmp_path / "t.csv", [HEADER, *LINES, inner, *LINES]))
    assert (len(rows), rows[150][2]) == (301, f"x\n{BODY}y")


@pytest.mark.parametrize("odd", [-0.0, np.nan, 0.5, "text", "0\0", None])
def test_one_odd_cell_of_a_dataframe_changes_no_other_row(odd):
    frame = FRAME.assign(label=(FRAME["label"] != "normal") * 1.0, hot=10**12, land=1e-5)
    extra = frame.iloc[:1].assign(label=odd, hot=odd, land=odd, serror_rate=odd)
    assert_one_row_more_at_most(opened(pd.concat([extra, frame]))[1], opened(frame)[1])


@pytest.mark.parametrize(
    ("line", "is_row"),
    [
        ("Total,9,9,", False),
        (",[B],(s),", False),
        ("Lab traffic,,,", False),
        ("total,9,9,x", True),
        ("-,-,-,-", True),
    ],
)
def test_a_spreadsheets_remarks_are_no_rows(tmp_path, line, is_row):
    path = write_lines(tmp_path / "t.csv", ["proto,bytes,duration,label", line, *MIXED, line])
    assert len(opened(path)[1]) == len(MIXED) + 2 * is_row


def test_a_header_alone_settles_the_separator_and_the_width(tmp_path):
    lines = ["serror_rate;rerror_rate;count", *["0,5;0,5;"] * 120, "1,0;0,5;7"]
    table, rows = opened(write_lines(tmp_path / "t.csv", lines))
    assert (table.layout.delimiter, len(table.schema.columns), len(rows)) == (";", 3, 121)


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
    assert opened(path, schema)[0].layout.headings == headings


def test_several_files_are_one_table_whatever_their_order_of_columns_and_format(tmp_path, clean):
    paths = [tmp_path / name for name in ("a.csv", "b.parquet", "c.txt")]
    FRAME[:50].to_csv(paths[0], index=False)
    FRAME.iloc[50:100, ::-1].to_parquet(paths[1])
    write_lines(paths[2], LINES[100:])
    assert_same_values(read_frame(paths).values, clean)
    FRAME.iloc[:, 1:].to_parquet(paths[1])
    with pytest.raises(InputError, match=r"b\.parquet.*'duration'"):
        read_frame(paths)
    with pytest.raises(UsageError, match="twice"):
        read_frame([paths[0], paths[0]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        ("\n \n", "it is empty"),
        (bytes(range(256)) * 9, "not text"),
        (gzip.compress(BODY.encode(), mtime=0)[:-99], "damaged or cut short"),
        (b"PAR1junk", "damaged or cut short"),
        (ARFF_HEAD, "no @data"),
        ("x" * 17_000_000, "line of over"),
        ("1," * 5_000, "5,000 columns and the limit"),
        ('[\n{"a": 1},\n{"a": 2}\n]', "one object a line"),
        (
            "\n".join(changed(x, difficulty="7" * (i % 2)) for i, x in enumerate(LINES)),
            "add a header",
        ),
    ],
    ids=range(10),
)
def test_a_wrong_file_is_refused_by_name_and_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=f"table.csv.*{cause}"):
        opened(saved(tmp_path, content))


@pytest.mark.parametrize(
    ("name", "schema", "shape", "label"),
    [
        ("nsl-kdd/KDDTest-21.txt", "nsl-kdd", (11_850, 43), "label"),
        ("nsl-kdd/KDDTest+.arff", "nsl-kdd", (22_544, 42), "label"),
        ("nsl-kdd/variants/KDDTest+_cr-line-ends.csv", "nsl-kdd", (22_543, 43), "label"),
        ("nsl-kdd/variants/kdd_train_header-42col.csv", "nsl-kdd", (9_999, 42), "label"),
        ("nsl-kdd/variants/kdd99_dotted-labels_head2000.csv", "nsl-kdd", (2_000, 42), "label"),
        ("flows/argus_ctu-normal-7.binetflow", "argus", (9_797, 17), None),
        ("flows/argus_test5-mixed_tabs.binetflow", "argus", (300, 16), "Label"),
        ("flows/cicids2017_friday-ddos_head_dirty.csv", "cic-ids2017", (9_998, 79), "Label"),
        ("flows/cicids2017_webattacks_balanced.csv", "cic-ids2017", (7_267, 84), "Label"),
        ("flows/cidds-001_wk3_8k.csv", "cidds", (8_192, 11), None),
        ("flows/iot23_34-1_conn.log.labeled", "zeek-conn", (23_145, 23), "label"),
        ("flows/iot23_8-1_pipe.csv", "zeek-conn", (10_403, 23), "label"),
        ("flows/nf-bot-iot-v2_reduced.csv", "netflow", (278_781, 46), "Attack"),
        ("flows/nfdump_test1.csv", "nfdump", (4_593, 48), None),
        ("flows/ugr16-small.csv", "ugr16", (1_000, 10), "label"),
        ("flows/unsw-nb15_1_head_header.csv", "unsw-nb15", (3_000, 50), "label"),
        ("flows/unsw-nb15_1_head_noheader.csv", "unsw-nb15", (3_400, 49), "label"),
        ("flows/zeek_json_conn.log", "zeek-conn", (576, 22), None),
        ("flows/zeek_tsv_conn_24hours.log", "zeek-conn", (39_073, 22), None),
    ],
)
def test_published_files_are_recognised_and_read_whole(data, name, schema, shape, label):
    frame = read_frame(data / f"{name}.gz")
    assert (frame.schema.name, frame.values.shape, frame.label) == (schema, shape, label)
    assert frame.damaged == ()
