"""The synthetic table looks like the real file."""

import gzip
import io
import re

import pandas as pd
import pytest
from scipy.io import arff

import sharekit
from sharekit.privacy.stream import SecureStream
from tests.kdd import EXAMPLE, NAMES, SCHEMA, encoded, example_lines, write_lines

LINES = example_lines(3_000)
FRAME = pd.read_csv(EXAMPLE, header=None, names=NAMES, nrows=3_000)
FAMILY = {name: family for family, names in SCHEMA.families.items() for name in names}
WHOLE, WORD = r"\d+", r"\w+"


def synth(source, **options):
    stream = SecureStream(_key=b"o" * 32)
    return sharekit.synth(source, epsilon=6.7, recipe="classes", _stream=stream, **options)


def pattern(rate, label, separator=","):
    cells = [WHOLE, *[WORD] * 3, *(rate if "rate" in n else WHOLE for n in NAMES[4:41]), label]
    return re.compile(separator.join(cells) + f"({separator}{WHOLE})?")


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (LINES, pattern(r"[01]\.\d\d", "[a-z_2]+")),
        ([x.rsplit(",", 1)[0] + "." for x in LINES], pattern(r"[01]\.\d\d", r"[a-z_2]+\.")),
        (
            FRAME.to_csv(header=False, index=False, float_format="%g").upper().splitlines(),
            pattern(r"(0|1|0\.\d?[1-9])", "[A-Z_2]+"),
        ),
        (
            FRAME.to_csv(header=False, index=False, sep=";", decimal=",").splitlines(),
            pattern(r"([01],0|0,\d?[1-9])", "[a-z_2]+", ";"),
        ),
    ],
    ids=["plain", "dotted labels", "short and upper", "decimal commas"],
)
def test_values_are_spelled_as_in_the_real_file(tmp_path, lines, expected):
    synth(write_lines(tmp_path / "real.csv", lines), output=tmp_path / "out.csv")
    made = (tmp_path / "out.csv").read_text().splitlines()
    assert all(expected.fullmatch(line) for line in [*lines, *made])
    assert encoded(tmp_path / "out.csv").notes == ()


@pytest.mark.parametrize(
    "labels",
    [
        FRAME["label"].where(FRAME["label"] == "normal", "anomaly"),
        FRAME["label"].map(FAMILY).replace("normal", "Normal"),
        (FRAME["label"] != "normal").astype(int),
    ],
    ids=["binary", "families", "numbers"],
)
def test_labels_keep_their_form_and_their_link_to_the_traffic(labels):
    real = FRAME.assign(label=labels)
    made = synth(real).table
    common = labels.value_counts().index[:2]
    assert set(common) <= set(made["label"]) <= set(labels)
    flood = labels[FRAME["label"] == "neptune"].iloc[0]
    assert (made.loc[made["flag"] == "S0", "label"] == flood).mean() > 0.9


def test_columns_keep_their_order_and_names_and_a_label_is_not_needed(tmp_path):
    real = FRAME.iloc[:, 30:0:-1].rename(columns=str.upper)
    real.to_csv(tmp_path / "real.csv")
    release = synth(tmp_path / "real.csv", output=tmp_path / "out.csv", rows=100)
    made = pd.read_csv(tmp_path / "out.csv", index_col=0)
    assert list(made.index) == list(range(100))
    assert made.dtypes.equals(real.dtypes)
    assert release.statement["data"]["label"] is None


def test_every_format_holds_the_same_rows(trained, tmp_path):
    def write(name):
        sharekit.sample(trained.model, output=tmp_path / name, rows=500, seed=1)
        return tmp_path / name

    expected = sharekit.sample(trained.model, rows=500, seed=1).table
    records, meta = arff.loadarff(write("t.arff"))
    from_arff = pd.DataFrame(records).map(lambda v: v.decode() if isinstance(v, bytes) else v)
    for frame in (
        pd.read_csv(write("t.csv"), names=NAMES),
        pd.read_csv(write("t.tsv"), names=NAMES, sep="\t"),
        pd.read_csv(io.BytesIO(gzip.decompress(write("t.txt.gz").read_bytes())), names=NAMES),
        pd.read_parquet(write("t.parquet")),
        from_arff.astype(expected.dtypes),
    ):
        pd.testing.assert_frame_equal(frame, expected)
    assert meta["land"] == ("nominal", ("0", "1"))


def test_the_returned_table_is_the_written_one(trained):
    pd.testing.assert_frame_equal(pd.read_csv(trained.files[0], names=NAMES), trained.table)


def test_an_arff_header_is_made_anew(data, tmp_path):
    real = gzip.decompress((data / "nsl-kdd" / "KDDTest+.arff.gz").read_bytes()).decode()
    (tmp_path / "real").write_text(real.replace("KDDTest", "secret").replace("'aol'", "'secret'"))
    synth(tmp_path / "real", output=tmp_path / "out")
    assert "secret" not in (tmp_path / "out").read_text()
    assert arff.loadarff(tmp_path / "out")[1]["class"] == ("nominal", ("normal", "anomaly"))


def test_an_extension_like_the_inputs_keeps_the_inputs_format(tmp_path):
    FRAME.to_csv(tmp_path / "real.csv", sep="\t", index=False)
    synth(tmp_path / "real.csv", output=tmp_path / "out.csv")
    assert list(pd.read_csv(tmp_path / "out.csv", sep="\t")) == NAMES


def test_signed_numbers_and_awkward_categories_survive_a_round_trip(tmp_path):
    (tmp_path / "s.toml").write_text("""
        version = 1
        name = "s"
        columns.offset = { type = "number", low = -4e11, high = 4e11, grid = "fine" }
        columns.skew = { type = "number", low = -1000, high = 1000 }
        columns.note = { type = "category", values = ["a,b", "it's", 'say "hi" twice'] }
    """)
    columns = {
        "offset": [-1_500, 0, 0, 1, 77],
        "skew": [-1, 0, 0, 0, 1],
        "note": ["a,b", "it's", "it's", "it's", 'say "hi" twice'],
    }
    real = pd.DataFrame({name: values * 2_000 for name, values in columns.items()})
    synth(real, schema=tmp_path / "s.toml", output=tmp_path / "out.arff")
    again = synth(tmp_path / "out.arff", schema=tmp_path / "s.toml")
    assert again.owner_notes == ()
    for name in real:
        shares = (table[name].value_counts(normalize=True) for table in (real, again.table))
        assert next(shares).sub(next(shares), fill_value=0).abs().sum() < 0.1


def test_a_common_word_among_numbers_is_not_lost_in_a_typed_format(tmp_path):
    real = pd.DataFrame(
        {"level": ["7", "9", "12", "off"] * 500, "bytes": ["5", "6", "7", "-"] * 500}
    )
    sharekit.synth(real, epsilon=6.7, recipe="classes", output=tmp_path / "out.parquet")
    written = pd.read_parquet(tmp_path / "out.parquet")
    assert 0.15 < (written["level"] == "off").mean() < 0.35
    assert 0.15 < written["bytes"].isna().mean() < 0.35
