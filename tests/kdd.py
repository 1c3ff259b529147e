"""The shipped example, and ways to read it as the product does."""

import gzip
from pathlib import Path

import numpy as np

from sharekit.encoding.domain import Domain
from sharekit.encoding.encode import encode
from sharekit.encoding.rows import read_rows
from sharekit.ingest.schema import load_schema
from sharekit.ingest.table import open_table

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "examples" / "nsl-kdd-synthetic.csv.gz"
SCHEMA = load_schema("nsl-kdd")
NAMES = list(SCHEMA.columns)


def example_lines(count=None):
    return gzip.decompress(EXAMPLE.read_bytes()).decode().splitlines()[:count]


def changed(line, **values):
    cells = dict(zip(NAMES, line.split(","), strict=True)) | values
    return ",".join(map(str, cells.values()))


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def private_rows(source, unit=None):
    with open_table(source) as table:
        return read_rows(table, unit)


def encoded(source):
    rows = private_rows(source)
    return encode(rows, Domain(rows.schema))


def codes(records):
    return np.concatenate([chunk.codes for chunk in records])
