"""The stages between a capture and its flows give back what they were given, in bounded room."""

import io
import threading
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sharekit
from sharekit.ingest.capture import tuples
from sharekit.ingest.capture.overlap import overlapped
from sharekit.ingest.flows import ordering, tracker
from sharekit.ingest.flows.dissection import Dissection
from sharekit.ingest.flows.spool import spool

WORD = st.integers(0, 64).flatmap(lambda bits: st.integers(0, 2**bits - 1))
BATCH = st.lists(st.lists(WORD, min_size=tuples.COLUMNS, max_size=tuples.COLUMNS), max_size=3)


@given(st.lists(BATCH, max_size=2))
def test_a_spool_gives_back_its_batches(tmp_path_factory, batches):
    @dataclass
    class Given(Dissection):
        def __iter__(self):
            for rows in batches:
                yield np.array(rows, np.uint64).view(np.int64).reshape(-1, tuples.COLUMNS)

    folder = tmp_path_factory.getbasetemp()
    spooled = spool(folder, Given(folder, "in.pcap", outer=False))
    assert [rows.view(np.uint64).tolist() for rows in spooled] == batches
    assert not spooled.path.exists()


def test_a_spool_that_is_cut_or_unwritable_is_explained(office, tmp_path):
    spooled = spool(tmp_path, Dissection(office, "office", outer=False))
    spooled.path.write_bytes(spooled.path.read_bytes()[:-1])
    with pytest.raises(sharekit.OutputError, match=r"packets of office .* cut short"):
        list(spooled)
    with pytest.raises(sharekit.OutputError, match="cannot hand over"):
        spool(tmp_path / "missing", Dissection(office, "office", outer=False))


def test_overlapped_is_map_and_leaves_no_thread():
    threads = threading.active_count()
    for count in range(5):
        assert list(overlapped(str, range(count))) == list(map(str, range(count)))
    with pytest.raises(ZeroDivisionError):
        list(overlapped(lambda n: 1 / n, [3, 2, 0, 1]))
    assert threading.active_count() <= threads


def test_flows_that_always_wait_need_no_more_disk_over_time(tmp_path, monkeypatch):
    """Each block's first flow ends three blocks later, so some always wait."""
    file, blocks, rows = io.BytesIO(), 30, tracker.BLOCK_ROWS
    monkeypatch.setattr("tempfile.SpooledTemporaryFile", lambda *_, **__: file)

    def finished():
        for number in range(blocks + 3):
            serials = np.r_[(number - 3) * rows, number * rows + 1 : (number + 1) * rows]
            serials = serials[(serials >= 0) & (serials < blocks * rows)]
            yield np.repeat(serials[:, None], tracker.COLUMNS, axis=1)

    given_back = 0
    for block in ordering.in_order(finished(), tmp_path):
        assert (given_back + np.arange(len(block)) == block.T).all()
        assert file.closed or file.seek(0, io.SEEK_END) <= 4 * block.nbytes
        given_back += len(block)
    assert given_back == blocks * rows
