import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sharekit import InputError
from sharekit.encoding.cells import read_cells
from sharekit.encoding.domain import NumberField
from sharekit.encoding.kinds import Parsed
from sharekit.ingest.schema import Number, load_schema
from sharekit.privacy.records import MISSING
from tests.kdd import SCHEMA

START = 'version = 1\nname = "t"\n'
COLUMN = '[columns]\na = { type = "number", high = 9 }\n'


def test_nsl_kdd_has_all_attacks_in_their_families():
    sizes = {family: len(names) for family, names in SCHEMA.families.items()}
    assert sizes == {"normal": 1, "DoS": 10, "Probe": 6, "R2L": 15, "U2R": 8}
    assert {"anomaly", "U2R", "xterm"} < set(SCHEMA.vocabulary("label"))
    assert (len(SCHEMA.columns), len(SCHEMA.vocabulary("service"))) == (43, 70)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[", "not a valid schema"),
        ("a = " + "[" * 9_999, "not a valid schema"),
        (START.replace("1", "2") + COLUMN, "version"),
        (START + COLUMN.replace("9", "-1"), "must rise"),
        (START + COLUMN.replace("9", "inf"), "finite"),
        (START + COLUMN.replace("high", "top"), "top"),
        (START + 'label = "a"\n' + COLUMN, "category column"),
        (START + 'joint = [["a", "b"]]\n' + COLUMN, "joint"),
        (START + '[columns]\na = { type = "category", values = ["x", "X"] }', "differ only"),
        (START + 'ordered = [["a", "b"]]\n' + COLUMN, "ordered pairs"),
        (START + '[columns]\na = { type = "number", decimals = 2 }', "need high"),
        (START + '[columns]\na = { type = "timestamp", format = "%n" }', "format"),
    ],
    ids=range(12),
)
def test_a_faulty_schema_is_refused_with_its_fault(tmp_path, text, cause):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_schema(tmp_path / "s.toml")


@given(
    st.lists(st.integers(-5 * 10**11, 5 * 10**11) | st.integers(-300, 300), min_size=3, max_size=3),
    st.sampled_from(["coarse", "fine"]),
)
def test_a_grid_holds_every_value_closely(numbers, grid):
    low, value, high = sorted(numbers)
    field = NumberField("x", Number(type="number", low=low, high=high, grid=grid))
    [cell] = field.cells_of(np.array([value - low]))
    start, end = field.edges[cell : cell + 2] + low
    assert low <= start <= value < end <= high + 1
    assert end - start <= max(1, abs(value) / {"coarse": 8, "fine": 1_024}[grid])


@pytest.mark.parametrize(
    ("column", "text", "semicolons", "value"),
    [
        ("src_bytes", "1,032", False, 1032),
        ("src_bytes", "1.000", True, 1000),
        ("src_bytes", "1.000", False, 1),
        ("src_bytes", "1.032.000", False, 1_032_000),
        ("src_bytes", "1.38E+09", False, 1_380_000_000),
        ("src_bytes", "-5", False, 0),
        ("src_bytes", "Infinity", False, 2**32),
        ("src_bytes", "0.37", False, MISSING),
        ("src_bytes", "NaN", False, MISSING),
        ("src_bytes", "?", False, MISSING),
        ("land", "TRUE", False, 1),
        ("serror_rate", "0,07", True, 7),
        ("serror_rate", "1,000", True, 100),
        ("serror_rate", "7%", False, 7),
        ("serror_rate", "0.0699999", False, 7),
        ("protocol_type", " 'UDP' ", False, 1),
        ("label", "normal.", False, 0),
        ("flag", "nonsense", False, MISSING),
    ],
)
def test_the_fixed_rules_for_a_cell(column, text, semicolons, value):
    cells = read_cells(SCHEMA, column, Parsed(pa.array([text])), (), ";" if semicolons else ",")
    assert list(cells.values) == [value]
