"""Limits on memory so low that a small table is read in parts."""

from sharekit.encoding import sampled
from sharekit.ingest import gathered
from sharekit.ingest.formats import lines


def shrink_parts(monkeypatch, rows):
    monkeypatch.setattr(lines, "_BLOCK_CHARACTERS", 30 * rows)
    monkeypatch.setattr(gathered, "_PART_ROWS", rows)
    monkeypatch.setattr(sampled, "_FEWEST_ROWS", 10**6)
