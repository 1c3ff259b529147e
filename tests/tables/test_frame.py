import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sharekit.encoding.frame import read_frame
from sharekit.encoding.kinds import Parsed
from sharekit.encoding.numbers import spell_ticks
from sharekit.encoding.sampled import Limit, drawn_rows, read_sample
from sharekit.errors import InputError
from sharekit.ingest.formats.rows import Splitter
from sharekit.ingest.headings import column_for
from tests.flows_table import as_csv, flow_rows
from tests.kdd import changed, encoded, example_lines, write_lines
from tests.small_limits import shrink_parts

ROWS = flow_rows(120)
ZEEK = [
    "#separator \\x09",
    "#path\tconn",
    "#fields\turi\tbytes   label",
    "#types\tstring\tcount   string",
    *["/a#b\t-   Benign", '"x\t7   Malicious'] * 3,
]


def test_types_and_roles_are_found_without_a_schema(tmp_path):
    frame = read_frame(write_lines(tmp_path / "t.csv", as_csv(ROWS)))
    assert (frame.identifiers, frame.label) == (("src_ip", "peer_at"), "label")
    assert frame.timestamps == ("start_time", "end_time")
    assert frame.features == ("dst_port", "proto", "packets", "bytes", "duration", "window")
    assert list(frame.is_attack()) == [row["label"] == "scan" for row in ROWS]
    assert frame.values["start_time"][0] == pd.Timestamp(ROWS[0]["start_time"]).timestamp()


def test_like_gives_another_file_the_same_names_types_and_spelling(tmp_path):
    first = read_frame(pd.DataFrame(ROWS))
    bare = write_lines(tmp_path / "t.csv", [line.upper() for line in as_csv(ROWS)[1:]])
    pd.testing.assert_frame_equal(read_frame(bare, like=first).values, first.values)
    other = pd.DataFrame(ROWS).drop(columns="label").assign(bytes="none", extra=1)
    found = read_frame(other.rename(columns=str.title), like=first)
    assert (found.label, list(found.values)[-2:]) == (None, ["window", "Extra"])
    assert found.values["bytes"].isna().all()


def test_a_damaged_record_keeps_its_place_and_a_footer_has_none(tmp_path):
    lines = as_csv(ROWS)
    frame = read_frame(
        write_lines(tmp_path / "t.csv", [*lines[:3], f"{lines[3]},x", *lines[4:], "end"])
    )
    assert (len(frame.values), frame.damaged) == (len(ROWS), (2,))
    assert frame.values["packets"][3] == ROWS[3]["packets"]


@pytest.mark.parametrize("block_lines", [1, 2, 3, 99])
def test_rows_that_are_cut_short_keep_their_places_wherever_blocks_end(block_lines):
    header, row = "a,b,c,d,e,f", "1,2,3,4,5,6"
    lines = [row, "1,2", "1,", row, "# x, y", "note", row, "rows,3", header, row, "rows,1"]
    blocks = [pa.array(lines[n : n + block_lines]) for n in range(0, len(lines), block_lines)]
    chunks = list(Splitter(",", 6, header=header).chunks(blocks))
    assert [flag for chunk in chunks for flag in chunk.damaged] == [0, 1, 1, 0, 0, 0]
    assert sum(chunk.skipped_lines for chunk in chunks) == 5


@pytest.mark.parametrize(
    ("lines", "head"),
    [
        ([line.replace(",", ";").replace(".", ",") for line in as_csv(ROWS)], 1),
        (['{"a":"1","b":{"c":1.50,"d":[1,"x"]},"e":null}', '{"a":"x\\ty","e":true}'] * 3, 0),
        (ZEEK, 4),
    ],
    ids=["csv", "json", "zeek"],
)
def test_chosen_rows_are_written_cell_for_cell(tmp_path, lines, head):
    read_frame(write_lines(tmp_path / "real", lines)).write(tmp_path / "out", [0, 3])
    written = (tmp_path / "out").read_text().splitlines()
    assert written[-2:] == [lines[head], lines[head + 3]]
    assert set(lines[:head]) <= set(written)


def test_parquet_is_written_back_with_its_types(tmp_path):
    real = pd.DataFrame(ROWS).astype({"start_time": "datetime64[us]"}).assign(ok=True)
    real.to_parquet(tmp_path / "real.parquet")
    read_frame(tmp_path / "real.parquet").write(tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), real)


def test_later_parts_of_a_zeek_log_are_read_by_their_own_fields(tmp_path):
    later = ["#close\tnow", "#fields\tlabel\turi", "Benign\t/z"]
    frame = read_frame(write_lines(tmp_path / "t.log", [*ZEEK, *later]))
    assert list(frame.cells.iloc[-1]) == ["/z", "-", "Benign"]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,250", "2,5"], [1.25, 2.5]),
        (["1,250", "2.5"], [1_250, 2.5]),
        (["1.250", "1.234.567"], [1_250, 1_234_567]),
        (["1 234,5", "(3)", "4-", "\u22125"], [1_234.5, -3, -4, -5]),
        (["1.2 M", "0x0303", "1e3", "-Infinity"], [1_200_000, 771, 1_000, -np.inf]),
    ],
)
def test_numbers_as_people_write_them(cells, values):
    assert list(read_frame(pd.DataFrame({"value": cells})).values["value"]) == values


@given(
    st.datetimes(pd.Timestamp("1971").to_pydatetime(), pd.Timestamp("2060").to_pydatetime()),
    st.sampled_from(
        ["%Y/%m/%d %H:%M:%S.%f", "%Y-%m-%dT%H:%M:%S-0330", "%d.%m.%Y %I:%M %p", "%d %b %Y"]
    ),
)
def test_dates_read_as_pandas_reads_them(moment, form):
    text = moment.strftime(form)
    expected = pd.to_datetime(text, format=form.replace("-0330", "%z")).timestamp()
    assert Parsed(pa.array([text])).dates.day_first[0] == pytest.approx(expected, abs=1e-6, rel=0)


def test_one_clear_date_settles_the_order_of_day_and_month():
    doubtful = read_frame(pd.DataFrame({"date": ["01/02/2024"]}))
    settled = read_frame(pd.DataFrame({"date": ["01/02/2024", "01/13/2024"]}))
    assert (doubtful.ambiguous_dates, settled.ambiguous_dates) == (("date",), ())
    assert settled.values["date"][0] == pd.Timestamp("2024-01-02").timestamp()


@given(st.integers(-(10**12), 10**12), st.integers(0, 3))
def test_numbers_are_spelled_as_python_spells_them(ticks, decimals):
    value = ticks / 10**decimals
    for style, expected in (("1.00", f"{value:.{decimals}f}"), ("1.0", repr(value))):
        assert spell_ticks(np.array([ticks]), decimals, style).to_pylist() == [expected]


@pytest.mark.parametrize(
    ("kind", "headings"),
    [
        ("address", "SrcIP|Dst IP Addr|IPV4_NEXT_HOP|sourceIPv4Address|saddr|ip1"),
        ("mac", "smac|IN_SRC_MAC|orig_l2_addr"),
        ("asn", "SRC_AS|asn|bgpSourceAsNumber"),
        ("mask", "SRC_MASK|sourceIPv4PrefixLength"),
        ("id", "Flow ID|community_id|uid|"),
        ("name", "hostname|User Name|server_name|_node_name"),
        ("payload", "srcUdata|payload"),
        ("port", "sport|L4_DST_PORT|Destination Port"),
        ("auto", "dst_host_count|orig_ip_bytes|is_sm_ips_ports|payload_len|MIN_IP_PKT_LEN|class"),
    ],
)
def test_what_headings_say(kind, headings):
    assert {heading: column_for(heading).type for heading in headings.split("|")} == dict.fromkeys(
        headings.split("|"), kind
    )


def test_values_outside_the_schema_are_reported(tmp_path):
    lines = example_lines(99)
    odd = [changed(lines[0], service="quic"), changed(lines[0], count=900, label="ransom")]
    notes = "\n".join(encoded(write_lines(tmp_path / "t.csv", lines + odd)).notes)
    for expected in ("'quic'", "'ransom'", "count: 1 value(s) out of range"):
        assert expected in notes


@given(st.lists(st.from_regex(r"[-+]?[0-9.eE]{0,7}|nan|inf|-Infinity|\?", fullmatch=True)))
def test_a_number_is_read_alike_whatever_stands_beside_it(cells):
    like = read_frame(pd.DataFrame({"value": ["0.5"]}))
    plain, mixed = (
        read_frame(pd.DataFrame({"value": [*cells, "0.5", last]}), like=like).values["value"][:-1]
        for last in ("1", "word")
    )
    assert plain.equals(mixed)


def test_a_sample_of_a_sorted_table_is_even_and_has_every_label(tmp_path, monkeypatch):
    shrink_parts(monkeypatch, 700)
    lines = ["bytes,label", *(f"{n},normal" for n in range(9_998)), "9998,rare", "1,2,3"]
    path = write_lines(tmp_path / "t.csv", lines)
    frame, whole = read_sample(path, Limit(500, 0)), read_frame(path)
    drawn = drawn_rows(frame).values["bytes"]
    # Each fifth expects 100 rows, with a deviation of 9.
    assert len(drawn) == 500
    assert all(60 < count < 140 for count in (drawn // 2_000).value_counts())
    assert "rare" in set(frame.values["label"])
    assert (frame.total_rows, frame.notes) == (10_000, whole.notes)
    parts = [part.values for part in frame.parts()]
    assert len(parts) > 1
    assert pd.concat(parts, ignore_index=True).astype(object).equals(whole.values.astype(object))
    for name, source in (("sampled.arff", frame), ("whole.arff", whole)):
        source.write(tmp_path / name, (whole.values["bytes"] % 2 == 0).to_numpy())
    assert (tmp_path / "sampled.arff").read_bytes() == (tmp_path / "whole.arff").read_bytes()
    write_lines(path, lines[:-5])
    with pytest.raises(InputError, match="changed while it was read"):
        list(frame.parts())
