import gzip
import json
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

from sharekit.errors import InputError
from sharekit.outsource.schedule import Span, read_time
from tests.outsourcing.exchange import counted

START = read_time("2026-03-02", "")
NAMES, SPAN = ["web", "2001:db8::/32", "*"], Span(START, 3_600, 2)
EXPECTED = [[2, 0], [0, 1], [1, 0]]
HOSTS = ["web", "WEB", "2001:DB8::1", "mail", "web"]
CLOCKS = ["00:00:00", "00:59:59", "01:00:00", "00:30:00", "02:00:00"]
WESTERN_CLOCKS = [f"{19 + int(clock[:2])}{clock[2:]}-05:00" for clock in CLOCKS]
SECONDS = [START + offset for offset in (0, 3_599.999, 3_600, 1_800, 7_200)]


def lines(head, form, times=CLOCKS):
    return head + "".join(form.format(t=t, h=h) for t, h in zip(times, HOSTS, strict=True))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (lines("time,host\n", "2026-03-02T{t}Z,{h}\n"), {}),
        (lines("\ufeffLogins\r\n\r\nHost;Timestamp\r\n", " {h} ;2026-03-02 {t}\r\n\r\n"), {}),
        (lines("ts\tsrc_ip\n", "{t}\t{h}\n", SECONDS), {}),
        (
            lines("ts,src_ip,dst_ip\n", "{t},a,{h}\n", [s * 1_000 for s in SECONDS]),
            {"by": "destination"},
        ),
        (lines("date,time,host\n", "2026-03-02,{t},{h}\n"), {}),
        (lines("date,time,host\n", "2026-03-01,{t},{h}\n", WESTERN_CLOCKS), {}),
        (lines("", "{t},{h}\n", SECONDS), {"time": "column_1", "by": "column_2"}),
        (lines("time,host\n", "02.03.2026 {t},{h}\n"), {"date_order": "dmy"}),
        (
            lines("when,who\n", "3/2/2026 {t},{h}\n"),
            {"date_order": "mdy", "by": "Who", "time": "when"},
        ),
        (lines("", '{{"ts": {t}, "id.orig_h": "{h}"}}\n', SECONDS), {}),
        (lines("", '{{"Time": {t}, "a": {{"b": "{h}"}}}}\n', SECONDS), {"by": "a.b"}),
    ],
)
def test_events_as_people_save_them(text, options):
    Path("events").write_bytes(text.encode())
    counts, tally = counted("events", NAMES, SPAN, **options)
    assert counts.tolist() == EXPECTED
    assert (tally.counted, tally.at_other_times, tally.unreadable) == (4, 1, 0)


def test_a_dataframe_with_zoned_times():
    times = pd.to_datetime(SECONDS, unit="s", utc=True).tz_convert("Asia/Kolkata")
    assert (
        counted(pd.DataFrame({"time": times, "host": HOSTS}), NAMES, SPAN)[0].tolist() == EXPECTED
    )


def test_amounts_add_up_and_a_bad_one_spoils_only_itself():
    amounts = ["3", '"1,200"', "-7", "many", "", "0"]
    rows = "".join(f"{START},web,{amount},1e99\n" for amount in amounts)
    Path("events").write_text(f"time,series,count,bytes\n{rows}never,web,1,1\n")
    counts, tally = counted("events", NAMES, SPAN)
    assert (counts[0, 0], tally.unreadable) == (1_203, 4)
    assert counted("events", NAMES, SPAN, 500, sum="bytes")[0][0].tolist() == [500, 0]


def test_one_json_row_cannot_change_how_the_others_are_read():
    odd = json.dumps({"series": "web", "ts": START + 3_600, "count": 9})
    Path("events").write_text(lines(f"{odd}\n", '{{"time": {t}, "host": "{h}"}}\n', SECONDS))
    assert counted("events", NAMES, SPAN)[0].tolist() == [[2, 9], *EXPECTED[1:]]


def test_times_from_the_start_of_a_capture_are_read():
    Path("events").write_text(
        lines("", '{{"ts": {t}, "host": "{h}"}}\n', [s - START for s in SECONDS])
    )
    assert counted("events", NAMES, Span(0, 3_600, 2))[0].tolist() == EXPECTED


@pytest.mark.parametrize(
    "row", ["2026-03-02 01:30:00,host", "02/03/2026 01:30:00,mail", "time,host", 'never,"host']
)
def test_one_series_rows_cannot_cause_a_refusal_or_change_other_cells(row):
    Path("events").write_text(lines("time,host\n" + f"{row}\n" * 4, "2026-03-02 {t},{h}\n"))
    counts, _ = counted("events", [*NAMES, "host"], SPAN)
    assert counts[:3].tolist() == EXPECTED


@pytest.mark.parametrize("content", [b"time,host\n", b"", gzip.compress(b"", mtime=0)])
def test_a_file_without_events_gives_empty_cells(content):
    Path("events.log").write_bytes(content)
    assert counted("events.log", NAMES, SPAN)[0].tolist() == [[0, 0]] * 3


@pytest.mark.parametrize(
    ("text", "options", "fix"),
    [
        (lines("time,host\n", "02/03/2026 {t},{h}\n"), {}, "--date-order"),
        (lines("date,time,host\n", "02/03/2026,{t},{h}\n"), {}, "--date-order"),
        ("", {}, "empty"),
        (lines("time,port\n", "{t},80\n", SECONDS), {}, "--by; name one of time, port"),
        (lines("host,port\n", "{h},80\n"), {}, "--time"),
        (lines("time,host\n", "{t},{h}\n", SECONDS), {"sum": "bytes"}, "'bytes' for --sum"),
    ],
)
def test_what_cannot_be_told_is_asked_for(text, options, fix):
    Path("events").write_text(text)
    with pytest.raises(InputError, match=f"events.*{fix}"):
        counted("events", NAMES, SPAN, **options)


def test_a_zeek_log_against_a_plain_loop(data):
    path = data / "flows/zeek_tsv_conn_1hour.log.gz"
    text = gzip.decompress(path.read_bytes()).decode().splitlines()
    fields = next(line for line in text if line.startswith("#fields")).split("\t")[1:]
    rows = [dict(zip(fields, line.split("\t"), strict=True)) for line in text if line[0] != "#"]
    expected = Counter((row["id.orig_h"], int(float(row["ts"])) // 60) for row in rows)
    names, minutes = (sorted(set(part)) for part in zip(*expected, strict=True))
    counts, _ = counted(path, names, Span(60 * minutes[0], 60, minutes[-1] - minutes[0] + 1))
    assert counts.sum() == len(rows)
    assert all(counts[names.index(h), m - minutes[0]] == n for (h, m), n in expected.items())
