"""The shipped example, and ways to read it as the product does."""

import gzip
from pathlib import Path

import numpy as np

from sharekit.encoding.domain import Domain
from sharekit.encoding.encode import encode
from sharekit.ingest.schema import load_schema
from sharekit.ingest.table import open_table
from sharekit.progress import silent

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


def read(source, label=None, schema=None):
    with open_table(source, schema, label=label) as table:
        return table, encode(table, Domain(table.schema), silent)


def codes(records):
    return np.concatenate([chunk.codes for chunk in records])
