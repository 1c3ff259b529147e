"""Tables with no schema, or one that leaves the domain to be learned."""

import gzip
import ipaddress
import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sharekit
from sharekit import InputError
from sharekit.encoding.common_values import find_common_values
from sharekit.encoding.domain import Domain
from sharekit.encoding.encode import encode
from sharekit.encoding.frame import read_frame
from sharekit.encoding.learn import close_schema
from sharekit.encoding.votes import vote_on_types
from sharekit.ingest.schema import Schema
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.plan import Plan
from sharekit.privacy.stream import SecureStream
from sharekit.synth.recipes import RECIPES
from tests.flows_table import as_json, flow_rows
from tests.kdd import codes, private_rows, write_lines

REAL = pd.DataFrame(flow_rows(3_000))
POOL = ipaddress.ip_network("198.18.0.0/15")


def synth(source, **options):
    stream = SecureStream(_key=b"a" * 32)
    return sharekit.synth(source, epsilon=6.7, recipe="classes", _stream=stream, **options)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("any")
    return synth(REAL, output=folder / "out.csv", save_model=folder / "model")


def test_types_and_formats_are_learned(release):
    made = pd.read_csv(release.files[0])
    assert made.dtypes.equals(REAL.dtypes)
    assert set(made["window"]) == {-1, 8_192}
    assert set(made["dst_port"]) == {23, 53, 443}
    assert (made["duration"].round(2) == made["duration"]).all()
    start = pd.to_datetime(made["start_time"], format="%Y-%m-%d %H:%M:%S")
    assert start.between("2024-03-19", "2024-03-24").all()
    assert ((made["dst_port"] == 23) == (made["label"] == "scan")).mean() > 0.98


def test_rules_hold_in_every_row(release):
    made = release.table
    assert (made["bytes"] >= made["packets"]).all()
    lapse = pd.to_datetime(made["end_time"]) - pd.to_datetime(made["start_time"])
    assert lapse.dt.total_seconds().between(0, 200).all()


def test_a_rule_that_the_rows_break_is_not_imposed():
    release = synth(REAL[["packets", "bytes"]].assign(bytes=0))
    assert (release.table["bytes"] == 0).all()
    assert "do not bear out" in " ".join(release.owner_notes)


def test_learned_text_is_listed_for_the_owner(release):
    assert "label: learned from the rows: 'benign', 'scan'" in release.owner_notes


def test_identifiers_are_invented_however_common_the_real_ones_are(tmp_path):
    secrets = {
        "a": "203.0.113.7",
        "b": "2a00:1450::200e",
        "c": "3c:22:fb:01:02:03",
        "d": "mail.secret.org",
        "e": 3_405_803_783,
        "user": "alice",
        "src_as": 15_169,
        "payload": "GET /",
        "session_id": 77_777,
        "srcip": 167_772_161,
        "mixed": np.where(np.arange(len(REAL)) % 10, "local", "to 203.0.113.9"),
        "label": REAL["label"] + " by 203.0.113.8",
    }
    release = synth(REAL[["packets"]].assign(**secrets), output=tmp_path / "out.csv")
    made = pd.read_csv(tmp_path / "out.csv")
    assert not re.search(
        r"203\.0|2a00|3c:22|secret|3405803783\b|alice|\b15169\b|GET|\b77777\b|167772161",
        (tmp_path / "out.csv").read_text() + release.model.decoder.domain.schema.model_dump_json(),
    )
    assert all(ipaddress.ip_address(a) in POOL for a in {*made["a"], *made["srcip"].tolist()})
    assert made["b"].str.startswith("2001:db8::").all()
    assert made["payload"].isna().all()
    assert made["label"].nunique() == 2


@pytest.mark.parametrize(
    ("spell", "pattern"),
    [
        (lambda t: t.dt.strftime("%m/%d/%Y %I:%M %p"), r"03/2\d/2024 \d\d:\d\d [AP]M"),
        (lambda t: t.dt.strftime("%d.%m.%Y"), r"(19|2\d)\.03\.2024"),
        (
            lambda t: t.dt.strftime("%Y-%m-%dT%H:%M:%S.123+02:00"),
            r"2024-03-\d\dT[\d:]{8}\.\d{3}\+02:00",
        ),
        (lambda t: t.astype("datetime64[ms]").astype("int64"), r"171\d{10}"),
    ],
    ids=["month first", "date", "zone", "milliseconds"],
)
def test_times_keep_their_format(spell, pattern):
    made = synth(REAL[["proto"]].assign(time=spell(pd.to_datetime(REAL["start_time"])))).table
    assert made["time"].astype(str).str.fullmatch(pattern).mean() > 0.97


ODD_CELLS = (
    st.text("0123456789.,:-+/eExTZ%()' M", max_size=26)
    | st.text(max_size=9)
    | st.sampled_from(
        [
            "1e999",
            "-1e308",
            "1e-999",
            "9" * 400,
            "0x" + "f" * 15,
            "31/02/2024 25:61",
            "0001-01-01",
            "9999-12-31 23:59:59.999999999999+99:99",
            "+.5",
            "1 Jan 2024",
        ]
    )
)


@settings(max_examples=20)
@given(st.lists(ODD_CELLS, min_size=1, max_size=30))
def test_no_cell_stops_the_learning_or_the_encoding(cells):
    # Without noise, two equal cells are common, so the odd ones reach the learned schema too.
    real = REAL[:70].astype(str).assign(other=(cells * 70)[:70])
    odd = pd.DataFrame(dict.fromkeys(real, cells * 2))
    rows = private_rows(pd.concat([real, odd]))
    ledger = Ledger(Plan.without_privacy(RECIPES["classes"].queries(learns=True)))
    verdict = vote_on_types(ledger, rows, rows.lines.records)
    common = find_common_values(ledger, rows, verdict, rows.lines.records)
    schema = close_schema(rows.schema, verdict, common, rows.lines.records).schema
    assert Schema.model_validate_json(schema.model_dump_json()).columns == schema.columns
    domain = Domain(schema)
    cells = codes(encode(rows, domain, verdict.thousands).cells)
    assert ((cells >= -1) & (cells < [field.size for field in domain.fields])).all()


def test_decimal_commas_and_formulas(tmp_path):
    real = REAL[["duration", "bytes"]].assign(action=np.where(REAL["bytes"] > 1, "=1+1", "->"))
    real.to_csv(tmp_path / "real.csv", sep=";", decimal=",", float_format="%.2f", index=False)
    release = synth(tmp_path / "real.csv", output=tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text().splitlines()[1:]
    assert all(re.fullmatch(r"\d+,\d\d;\d+;('=1\+1|->)", line) for line in lines)
    assert release.table["duration"].mean() == pytest.approx(real["duration"].mean(), rel=0.15)


@pytest.mark.parametrize("name", ["t.parquet", "t.arff", "t.log.xz", "t.jsonl.zst", "t.tsv.bz2"])
def test_every_format_holds_the_same_rows(release, tmp_path, name):
    for path in (tmp_path / "t.csv", tmp_path / name):
        sharekit.sample(release.files[2], output=path, rows=200, seed=1)
    expected = read_frame(tmp_path / "t.csv")
    pd.testing.assert_frame_equal(
        read_frame(tmp_path / name, like=expected).values, expected.values
    )


def test_where_takes_a_sentinel_but_no_invented_column(release):
    assert set(sharekit.sample(release.model, where={"window": -1}).table["window"]) == {-1}
    with pytest.raises(sharekit.UsageError, match="invented"):
        sharekit.sample(release.model, where={"src_ip": "10.1.0.1"})


def test_json_keeps_its_nesting_order_and_absent_keys(tmp_path):
    rows = [
        {"proto": row["proto"]}
        | ({"service": "web"} if row["dst_port"] == 443 else {})
        | {"flow": {"pkts": row["packets"], "ok": row["label"] == "benign"}}
        for row in flow_rows(3_000)
    ]
    synth(write_lines(tmp_path / "real.json", as_json(rows)), output=tmp_path / "out.json")
    made = list(map(json.loads, (tmp_path / "out.json").read_text().splitlines()))
    assert set(map(tuple, made)) == {("proto", "service", "flow"), ("proto", "flow")}
    assert {tuple(map(type, row["flow"].values())) for row in made} == {(int, bool)}


def test_a_draft_marks_what_came_from_the_rows_and_synthesis_ignores_that(run, tmp_path):
    real = pd.concat([REAL, REAL[:1].assign(label="only-one-row", bytes=10**11)])
    real.to_csv(tmp_path / "real.csv", index=False)
    assert run("schema", "real.csv").returncode == 0
    assert "may hold your edits" in run("schema", "real.csv").stderr
    draft = (tmp_path / "real.schema.toml").read_text()
    entries = dict(re.findall(r"^(\w+) = \{(.*)\}$", draft, re.MULTILINE))
    assert "only-one-row" in entries["label"]
    assert {n for n, entry in entries.items() if "public = false" not in entry} == {
        "src_ip",
        "dst_port",
        "proto",
    }
    release = synth(real, schema=tmp_path / "real.schema.toml")
    assert "only-one-row" not in release.model.decoder.domain.schema.model_dump_json()

    (tmp_path / "own.toml").write_text(draft.replace("public = false", "public = true"))
    vouched = synth(real, schema=tmp_path / "own.toml")
    assert "only-one-row" in vouched.model.decoder.domain.schema.vocabulary("label")
    assert set(vouched.table["label"]) == {"benign", "scan"}


def test_a_table_past_the_limit_of_columns_is_refused_before_its_rows_are_read():
    wide = pd.DataFrame(np.ones((3, 257))).add_prefix("f")
    with pytest.raises(InputError, match="257 columns and the limit"):
        synth(wide, progress=lambda *_: pytest.fail("began"))


@pytest.mark.parametrize(
    ("name", "attack"),
    [
        ("infinity-nan-empty.csv", "attack"),
        ("header-repeated.csv", "attack"),
        ("names-with-spaces.csv", "attack"),
        ("cp1252-labels.csv", "Web \u2013 attack"),
        ("one-unique-row.csv", "attack"),
        ("no-header-first-row-unique.csv", "attack"),
    ],
)
def test_awkward_tables_come_out_like_the_clean_one(data, name, attack):
    release = synth(data / "awkward-tables" / name)
    proto, size, duration, window, label = (column for _, column in release.table.items())
    assert set(window) == {-1, 8_192, 65_535}
    assert set(label) == {attack, "benign"}
    assert (label[proto == "icmp"] == attack).all()
    assert size.max() < 5_000
    assert duration.max() < 100
    assert "only-one-row" not in release.model.decoder.domain.schema.model_dump_json()


def test_columns_of_words_keep_their_links(data):
    made = synth(data / "awkward-tables" / "all-categorical.csv").table
    follows = made["proto"].map({"icmp": "ping", "tcp": "web", "udp": "dns"}) == made["service"]
    assert follows.mean() >= 0.98


@pytest.mark.parametrize(
    "name",
    [
        "argus_ctu-normal-7.binetflow",
        "iot23_34-1_conn.log.labeled",
        "nfdump_test1.csv",
        "ugr16-small.csv",
        "unsw-nb15_1_head_noheader.csv",
        "zeek_json_conn.log",
    ],
)
def test_published_flows_keep_their_form_and_lose_their_identifiers(data, tmp_path, name):
    path = data / "flows" / f"{name}.gz"
    synth(path, output=tmp_path / name)
    real, made = read_frame(path), read_frame(tmp_path / name)
    assert (made.schema.name, made.layout.format) == (real.schema.name, real.layout.format)
    assert made.layout.format == "json" or made.layout == real.layout
    for column in made.identifiers:
        assert not set(made.values[column].dropna()) & set(real.values[column].dropna())
    for low, high in real.schema.ordered:
        assert not (made.values[low] > made.values[high]).any()
    for envelope in re.findall(rb"#open.*|#close.*|Summary", gzip.decompress(path.read_bytes())):
        assert envelope not in (tmp_path / name).read_bytes()


def test_hosts_and_accounts_stay_out_of_columns_that_pass_for_categories_or_numbers(tmp_path):
    hidden = [
        "203.0.113.7:443",
        "[2a00:1450::200e]:443",
        "Mail.Secret.Org",
        "SECRET.COM:443",
        "secret.xyz_443",
        "DESKTOP-SECRET1",
        "SECRET$",
        "/home/secret/x",
        "203.0.113.x",
        "cb007107",
        "ip=3405803783",
        "AS15169",
    ]
    rows = np.arange(len(REAL))
    real = pd.DataFrame(
        {f"f{n}": np.where(rows % 6, "local", text) for n, text in enumerate(hidden)}
        | {
            "inside": 167_772_161 + rows % 3,
            "signed": -1_062_731_775,
            "outside": np.where(rows % 2, 134_744_072, 3_405_803_783),
            "first_hop": 1_572_395_042,
            "far": 719_032_581,
            "dst": "secretbox",
            "malicious_user": "secretalice",
            "bytes": 170_000_000,
            "label": np.where(rows % 2, "by bob@secret.org", "Secret.Org at 3405803783"),
        }
    )
    release = synth(real, output=tmp_path / "out.csv")
    released = release.files[0].read_text() + release.model.decoder.domain.schema.model_dump_json()
    assert not re.search(r"(?i)secret|203\.0|2a00|cb007107|3405803783|AS15169", released)
    addresses = np.unique(
        release.table[["inside", "signed", "outside", "first_hop", "far"]]
    ).tolist()
    assert all(ipaddress.ip_address(address) in POOL for address in addresses)
    assert release.table["bytes"].median() == pytest.approx(170_000_000, rel=0.125)
    assert release.table["label"].nunique() == 2


def test_a_json_key_that_names_a_host_is_not_learned(tmp_path):
    rows = [{"bytes.in": n, "seen": {"mail.secret.org": 1}} for n in range(3_000)]
    assert list(synth(write_lines(tmp_path / "t.json", as_json(rows))).table) == ["bytes.in"]


def test_a_date_without_a_time_keeps_its_day():
    days = np.resize(["2024-03-20", "2024-03-21"], len(REAL))
    made = synth(REAL[["proto"]].assign(date=days)).table["date"]
    assert made.value_counts(normalize=True)[days[:2]].tolist() == pytest.approx(
        [0.5] * 2, abs=0.06
    )
