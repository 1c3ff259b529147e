import gzip
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sharekit
from sharekit import InputError, LogDetector, UsageError
from sharekit.detect.event_sets import Habits, seem_all_normal
from sharekit.detect.sessions import END, of_sequences
from sharekit.detect.templates import masked, match, mine
from sharekit.ingest.logs import read_log
from tests.kdd import ROOT

EXAMPLES = ROOT / "examples"


@given(st.lists(st.lists(st.integers(2, 500), max_size=15), min_size=1), st.integers(1, 12))
def test_windows_equal_a_plain_loop(sequences, size):
    sessions = of_sequences(sequences)
    codes = np.array(sessions.names, np.int16)[sessions.events]
    rows, row_of, firsts = sessions.windows(codes, size)
    for events, places in zip(sequences, np.split(row_of, firsts[1:]), strict=True):
        padded = [-1] * size + events + [END]
        assert rows[places].tolist() == [padded[i : i + size + 1] for i in range(len(events) + 1)]


def test_each_kind_of_anomaly_is_flagged_with_its_reason(here):
    odd = {
        "open login read dump close": "new event dump",
        "open read close": "a session without login",
        "open login read write close": "write without sync",
        "open login read sync write close": "sync after read",
        "open": "a session without",
        "": "a session without",
    }
    (here / "t.txt").write_text("\n".join([*odd, "open login read read write sync close", ""]))
    train = EXAMPLES / "jobs-normal.txt.gz"
    found = sharekit.detect(
        "logs", "t.txt", train=train, save_model="m", steps=150, window=4
    ).scores
    assert list(found["flagged"]) == [True] * len(odd) + [False]
    assert all(map(str.startswith, found["reasons"], odd.values()))
    assert found["rank"].iloc[-1] == 3, "after read come read and close, and only then write"
    assert sharekit.detect("logs", "t.txt", model="m").scores.equals(found)


@pytest.mark.parametrize(
    ("options", "flagged"),
    [
        ({"top_k": 1}, [False, True, True]),
        ({"probability": 0.2}, [False, True, True]),
        ({"rule": "unseen-set"}, [False, False, True]),
    ],
)
def test_the_single_rules(options, flagged):
    later = [[1, 2, 3], [2, 1, 3], [1, 2, 4]]
    found = sharekit.detect(
        "logs", later, train=["1 2 3", " "] * 100, steps=40, window=2, **options
    )
    assert list(found.scores["flagged"]) == flagged


def test_only_normal_rows_of_a_labelled_training_log_are_learned(here):
    (here / "t.csv").write_text("Sequence,Label\n" + "1 2,Normal\n1 3,Anomaly\n" * 20)
    found = sharekit.detect("logs", ["1 2", "1 3"], train="t.csv", steps=1, window=1)
    assert list(found.scores["reasons"]) == ["", "new event 3"]


def test_rare_events_that_never_met_break_no_habit():
    counts = Counter({(2,): 1_000, (2, 3): 5, (2, 4): 5, (2, 5): 400, (2, 6): 400})
    habits, names = Habits(counts, 7), list("__abcde")
    assert habits.broken((2, 3, 4), names) == ""
    assert habits.broken((2, 5, 6), names) == "d with e"


@pytest.mark.parametrize("options", [{"session": r"request=(\w+)"}, {}])
def test_a_raw_log_is_scored_line_by_line(here, options):
    lines = read_log(EXAMPLES / "server.log.gz").lines
    normal = [line for line in lines if "r149" not in line]
    later = [line.replace("2025-03-01", "2026-11-30") for line in lines] + [""]
    sharekit.detect("logs", normal, save_model="m", steps=10, window=2, **options)
    found = sharekit.detect("logs", later, model="m").scores
    odd = "r149" if options else "ERROR"
    assert list(found["flagged"]) == [odd in line for line in later]
    assert found["template"][:-1].nunique() == 7


def test_templates_keep_the_verb_and_lose_the_values():
    lines = [
        f"{month}  3 09:00:{n:02} gate sshd[{n}]: {verb} password for {user} from 192.0.2.{n}"
        for n, (month, user) in enumerate([("Jan", "ada"), ("Feb", "bob"), ("Mar", "eve")])
        for verb in ("Accepted", "Failed")
    ]
    templates = mine(*masked(lines[:4]))
    assert match(masked(lines[4:])[1], templates) == [
        f"gate sshd[#]: {verb} password for <*> from #" for verb in ("Accepted", "Failed")
    ]


@pytest.mark.parametrize(
    "content",
    [
        b"5 22 9\n5 11\n",
        b"\xef\xbb\xbf5 22 9 \r\n5\t11",
        "5,22,9\r5,11\r".encode("utf-16"),
        gzip.compress(b"[5, 22, 9]\n['5', '11']\n", mtime=0),
        b"blk_1,5 22 9\nblk_2,5 11\n",
        b"5 22 9,0\n5 11,1\n",
        b"Sequence,label\n5 22 9,0\n5 11,1\n",
        b'BlockId;Label;Features\nb1;ok;"[5,22,9]"\nb2;ok;"[5,11]"\n',
        b"sequence\n5 22 9\n5 11\n",
        b"Session,Event\na,5\nb,5\na,22\nb,11\na,9\n",
    ],
)
def test_sequences_as_they_are_saved(tmp_path, content):
    (tmp_path / "log").write_bytes(content)
    log = read_log(tmp_path / "log")
    events = [line.split() if isinstance(line, str) else line for line in log.lines]
    assert (events, log.is_raw) == ([["5", "22", "9"], ["5", "11"]], False)


@pytest.mark.parametrize(
    ("content", "options", "error", "words"),
    [
        (b"", {}, InputError, "log: it has no sequences"),
        (b"\n\n", {}, InputError, "log: it has no events"),
        (bytes(range(256)), {}, InputError, "not text"),
        (gzip.compress(b"1 2\n" * 99, mtime=0)[:-9], {}, InputError, "cut short"),
        (b"1 2\n", {"label": "verdict"}, InputError, "no column 'verdict'"),
        (b"1 2\n", {"session": "("}, UsageError, "not valid"),
        (b"1 2\n", {"session": "user"}, InputError, "no line matches"),
        (b"1 2\n", {"top_k": 0}, UsageError, "top-k must be"),
        (b"1 2\n", {"top_k": 3, "probability": 0.1}, UsageError, "choose one rule"),
    ],
)
def test_refusals(here, content, options, error, words):
    (here / "log").write_bytes(content)
    with pytest.raises(error, match=words):
        sharekit.detect("logs", "log", **options)


def test_hdfs_templates_are_those_of_loghub(data):
    log = read_log(data / "hdfs" / "HDFS_2k.log.gz")
    codes, distinct = masked(log.lines)
    ours = np.array(match(distinct, mine(codes, distinct)))[codes]
    theirs = pd.read_csv(data / "hdfs" / "HDFS_2k.log_structured.csv.gz")["EventId"]
    assert log.is_raw
    assert len(set(zip(ours, theirs, strict=True))) == len(set(ours)) == theirs.nunique()


def test_hdfs_f1(data):
    train, normal, abnormal = (
        read_log(data / "hdfs" / f"hdfs_{name}.gz").lines
        for name in ("train", "normal_sample7000", "test_abnormal")
    )
    flagged = LogDetector().fit(train).predict(normal + abnormal) == -1
    false, hits = flagged[: len(normal)].mean() * 553_366, flagged[len(normal) :].sum()
    assert 2 * hits / (hits + false + len(abnormal)) > 0.985


def test_anomalies_in_the_training_log_are_not_learned(here):
    odd = ["open", "open read fail close", "open read retry close"]
    log = ["open read close", "open read write close"] * 200 + odd * 2
    options = {"steps": 1, "window": 1}
    found = sharekit.detect("logs", [*odd, log[0]], train=log, **options)
    reasons = ["a session without read", "rare event fail", "rare event retry", ""]
    assert list(found.scores["reasons"]) == reasons
    assert "--all-normal" in found.notes[-1]
    trusting = sharekit.detect("logs", odd, train=log, all_normal=True, **options)
    assert not trusting.scores["flagged"].any()


@pytest.mark.parametrize(("odd", "flagged"), [(["a"] * 2, 2), (["a", "a b c", "a b d"] * 4, 0)])
def test_a_log_that_judges_itself_flags_at_most_its_budget(here, odd, flagged):
    log = ["a b"] * 100 + odd
    found = sharekit.detect("logs", log, save_model="m", steps=1, window=1).scores
    assert not found["flagged"][:100].any()
    assert flagged <= found["flagged"].sum() <= 6
    assert sharekit.detect("logs", log, model="m").scores.equals(found)
    with pytest.raises(UsageError, match="other format"):
        sharekit.detect("logs", log, model="m", format="raw")
    assert "kind of log" in sharekit.detect("logs", ["10:00:00 INFO up"], model="m").notes[-1]


@pytest.mark.parametrize(
    ("rare", "normal"),
    [
        ({(2,): 5, (2, 3, 4): 5, (2, 3, 5): 5}, False),
        ({(2, 3, 4): 5, (2, 3, 5): 5, (2, 3, 6): 5}, True),
        ({(2,): 5, (2, 3, 4): 5}, True),
        ({(2,): 30, (2, 3, 4): 30, (2, 3, 5): 30}, True),
    ],
)
def test_rare_branches_are_no_sign_of_contamination(rare, normal):
    assert seem_all_normal(Counter({(2, 3): 1_000} | rare), list("__abcde")) is normal


def test_hdfs_looks_contaminated_only_when_it_is(data):
    train, abnormal = (
        [tuple(sorted({int(event) + 2 for event in line.split()})) for line in read_log(path).lines]
        for path in (data / "hdfs" / "hdfs_train.gz", data / "hdfs" / "hdfs_test_abnormal.gz")
    )
    names = list(map(str, range(40)))
    assert seem_all_normal(Counter(train), names)
    assert not seem_all_normal(Counter(train + abnormal[::340]), names)


def test_the_cells_of_a_dataframe_keep_their_events():
    long = read_log(pd.DataFrame({"sequence": [np.arange(2_000)]}))
    assert long.lines[0].split() == list(map(str, range(2_000)))
    rows = {"session": list("aabb"), "event": [5, 6, 5, None], "label": ["bad", "ok", "ok", "ok"]}
    log = read_log(pd.DataFrame(rows), label="label")
    assert (log.lines[0], log.labels) == (["5", "6"], ["bad", "ok"])


def test_single_values_are_no_sequences():
    with pytest.raises(InputError, match="single values"):
        LogDetector().fit([1, 2, 3])
