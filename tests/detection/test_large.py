"""Inputs past the limits on memory, which are lowered here, score as they do in one piece."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sharekit
from sharekit import InputError, OutputError
from sharekit.detect import log_parts
from sharekit.detect.alerts import threshold_over
from sharekit.encoding.sampled import Limit
from sharekit.workflows import detect_records
from tests.flows_table import flow_rows
from tests.small_limits import shrink_parts


@given(
    st.lists(st.floats(0, 1e9) | st.sampled_from([0.0, 0.5]), min_size=3, max_size=40),
    st.integers(0, 39),
)
def test_the_threshold_over_blocks_is_that_of_a_sort(scores, allowed):
    allowed %= len(scores)
    blocks = np.array_split(np.array(scores), 3)
    found = threshold_over(lambda: blocks, len(scores), allowed / len(scores))
    assert found == sorted(scores)[-allowed - 1]


@pytest.mark.parametrize("kind", ["outliers", "backdoor"])
def test_a_large_table_is_learned_on_a_sample_and_scored_whole(here, monkeypatch, kind):
    flows = pd.DataFrame(flow_rows(1_200))
    flows.loc[1_197:, "label"] = "rare"
    flows.to_csv("flows.csv", index=False)
    options = {"budget": 0.1, "cleaned": "clean.csv", "output": "scores.csv"}
    with monkeypatch.context() as patch:
        shrink_parts(patch, 600)
        patch.setattr(detect_records, f"{kind[:8].removesuffix('s').upper()}_LIMIT", Limit(200, 0))
        rule = {"rule": "dp-loss", "steps": 5}
        found = sharekit.detect(kind, "flows.csv", save_model="m", **rule, **options)
    assert "of its 1,200 rows" in found.notes[-1]
    assert len(list(found.blocks())) > 1
    assert kind == "outliers" or "rare" in found.detector.classes_
    written, cleaned = pd.read_csv("scores.csv"), pd.read_csv("clean.csv")
    whole = sharekit.detect(kind, "flows.csv", model="m", budget=0.1).scores
    pd.testing.assert_frame_equal(found.scores, whole, atol=1e-5)
    assert list(written["row"]) == list(range(1_200))
    assert cleaned.equals(flows[written["flagged"] == 0].reset_index(drop=True))

    flows.to_csv("bare.csv", index=False, header=False)
    assert sharekit.detect(kind, "bare.csv", model="m", budget=0.1).scores.equals(whole)


def test_a_large_table_may_come_through_a_pipe(here, monkeypatch):
    table = pd.DataFrame(flow_rows(1_200))[["packets", "bytes", "proto"]]
    sharekit.OutlierDetector(steps=1).fit(table).save("m")
    lines = table.to_csv(index=False).splitlines(keepends=True)
    text = "".join([*lines[:900], "1,2,tcp,4\n", *lines[900:]])
    (here / "flows.csv").write_text(text)
    whole = sharekit.detect("outliers", "flows.csv", model="m")
    shrink_parts(monkeypatch, 300)
    monkeypatch.setattr(detect_records, "OUTLIER_LIMIT", Limit(200, 0))
    os.mkfifo("pipe")
    with ThreadPoolExecutor() as pool:
        pool.submit((here / "pipe").write_text, text)
        found = sharekit.detect("outliers", "pipe", model="m")
    assert found.records == 1_201
    assert "the first is row 900" in found.notes[0]
    pd.testing.assert_frame_equal(found.scores, whole.scores, atol=1e-5)
    with pytest.raises(OutputError, match="also an input"):
        sharekit.detect("outliers", ["flows.csv"], model="m", output="flows.csv")


def test_a_table_with_no_header_is_matched_by_place(here):
    table = pd.DataFrame(flow_rows(100))[["packets", "bytes", "proto"]]
    detector = sharekit.OutlierDetector(steps=1).fit(table)
    detector.save("m")
    table.to_csv("bare.csv", index=False, header=False)
    found = sharekit.detect("outliers", "bare.csv", model="m").scores
    assert list(found["score"]) == list(detector.report(table)["score"])


def interleaved():
    """Of 60 sessions, all but the last open, read and close."""
    steps = [(f"s{n}", step) for step in ("open", "read", "close") for n in range(60)]
    return pd.DataFrame(steps[:-1], columns=["session", "event"])


LOGS = {
    "sequences": lambda rows: rows.groupby("session")["event"].agg(" ".join).str.cat(sep="\n"),
    "events": lambda rows: rows.to_csv(index=False),
    "messages": lambda rows: rows.rename(columns={"event": "message"}).to_csv(index=False),
    "blocks": lambda rows: "".join(f"10:00:00 {e} blk_{s[1:]}\n" for s, e in rows.to_numpy()),
    "stream": lambda rows: "".join(
        f"10:00:00 {e}\n\n" for e in rows.sort_values("session")["event"]
    ),
}


@pytest.mark.parametrize("form", LOGS)
def test_a_large_log_is_learned_on_a_sample_and_scored_whole(here, monkeypatch, form):
    rows = interleaved()
    (here / "log").write_text(LOGS[form](rows))
    with monkeypatch.context() as patch:
        patch.setattr(log_parts, "_MOST_ROWS", {"sequences": 40, "stream": 200}.get(form, 110))
        found = sharekit.detect("logs", "log", save_model="m", steps=1, window=2, budget=0.02)
    assert "random sample" in found.notes[1]
    whole = sharekit.detect("logs", "log", model="m", budget=0.02).scores
    pd.testing.assert_frame_equal(found.scores, whole, atol=1e-5)
    if form in ("events", "messages", "blocks"):
        assert list(whole["flagged"]) == list(rows["session"] == "s59")
    if form == "messages":
        with pytest.raises(InputError, match="name no sessions"):
            sharekit.detect("logs", ["open"], model="m")
