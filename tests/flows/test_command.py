"""The command, its outputs, and the commands that take them."""

import csv
import io
import re
import shlex
from decimal import Decimal
from ipaddress import IPv6Address

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import sharekit
from sharekit.cli.app import build_app
from sharekit.encoding.frame import read_frame
from sharekit.ingest.flows import output
from sharekit.ingest.flows.columns import Addresses, Names, Numbers
from sharekit.ingest.traffic.packets import lay_out
from sharekit.ingest.traffic.writer import packet_table
from tests.captures.files import pcap
from tests.flows.packets import capture
from tests.kdd import EXAMPLE, NAMES, ROOT
from tests.manual import blocks

GROUP = st.sampled_from([0, 0, 0, 1, 0xAB, 0x100, 0xFFFF])


@given(st.integers(0, 2**63 - 1), st.integers(0, 6), st.lists(GROUP, min_size=8, max_size=8))
def test_spelling_is_pythons(number, decimals, groups):
    address = IPv6Address(":".join(f"{group:x}" for group in groups))
    upper, lower = np.frombuffer(address.packed, ">i8").astype(np.int64)[:, None]
    block = {
        "number": Numbers(np.array([number]), decimals),
        "address": Addresses(np.array([6]), upper, lower),
        "name": Names(np.array([1]), ("a", 'a "long", long name')),
    }
    text = io.BytesIO()
    output.write_csv(text.write, [block])
    _, row = csv.reader(text.getvalue().decode().splitlines())
    assert row[::2] == [f"{Decimal(number).scaleb(-decimals):f}", 'a "long", long name']
    assert row[1] == str(address) or address.ipv4_mapped
    assert IPv6Address(row[1]) == address


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "OUT.PARQUET"])
@pytest.mark.parametrize(("features", "schema"), [("standard", ""), ("kdd", "-kdd")])
def test_every_format_holds_the_table_and_is_recognised(
    simulated, tmp_path, name, features, schema
):
    options = {"features": features, "labels": pd.DataFrame({"port": [22], "label": ["ssh"]})}
    expected = sharekit.flows(simulated[1], **options).table
    written = sharekit.flows(simulated[1], tmp_path / name, **options).table
    pd.testing.assert_frame_equal(written, expected, rtol=1e-15, atol=0)
    frame = read_frame(tmp_path / name)
    assert (frame.schema.name, frame.label) == (f"sharekit-flows{schema}", "label")
    assert (frame.identifiers, frame.notes) == (("src_addr", "dst_addr"), ())
    assert frame.values.notna().all(axis=None)
    assert frame.is_attack().sum() == (expected["dst_port"] == 22).sum() > 0
    assert ("many rows" in " ".join(frame.schema.caveats)) == (features == "kdd")


def test_other_tables_keep_their_schemas(simulated):
    part = pd.read_csv(EXAMPLE, names=NAMES, nrows=50)[[*NAMES[:9], *NAMES[22:41], "label"]]
    assert read_frame(part).schema.name == "nsl-kdd"
    packets = output.to_frame(packet_table(lay_out(simulated[0].series)))[:500]
    assert read_frame(packets).schema.name == "sharekit-flows-packets"


@pytest.mark.parametrize("features", ["standard", "kdd"])
@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_no_flows_are_a_header(tmp_path, features, name):
    result = sharekit.flows(capture(tmp_path / "in", []), tmp_path / name, features=features)
    assert result.table.shape == (0, 33 if features == "kdd" else 19)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("missing.pcap", "cannot read missing.pcap"),
        ("in.pcap text.csv -o out.csv", "text.csv is not a pcap"),
        ("in.pcap ./in.pcap", "given twice"),
        ("in.pcap -o in.pcap", "also an input"),
        ("in.pcap --labels text.csv -o text.csv", "also an input"),
        ("in.pcap -o misnamed.csv", "is a capture"),
        ("in.pcap -o out.xlsx", "use .csv"),
        ("in.pcap --features cic", "standard or kdd"),
        ("in.pcap --idle-timeout nan", "above 0"),
        ("in.pcap --active-timeout 0", "above 0"),
        ("in.pcap --kdd-window 0", "1 to 255"),
        ("usb.pcap", "link type is 189"),
    ],
)
def test_bad_input_is_named_and_nothing_is_lost(office, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    files = dict.fromkeys(["in.pcap", "misnamed.csv"], office.read_bytes())
    files |= {"text.csv": b"port,label\n22,ssh\n" * 9, "usb.pcap": pcap([bytes(60)], link=189)}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    error = CliRunner().invoke(build_app(), ["flows", *arguments.split()]).exception
    assert isinstance(error, sharekit.SharekitError)
    assert cause in str(error)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files


def test_pipes_the_default_name_and_light_imports(cli, office, tmp_path, monkeypatch):
    assert cli("flows", office).stderr.startswith(
        "Wrote 28 flows of 78 packets to office.flows.csv"
    )
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    piped = cli("flows", "-", input=office.read_bytes() + b"cut", text=False)
    assert piped.stdout == (tmp_path / "office.flows.csv").read_bytes()
    assert b"ends in mid-packet" in piped.stderr
    assert not re.search(rb"\| +(numba|pandas|pyarrow)\n", piped.stderr)


def test_the_manual_runs_as_written(tmp_path, monkeypatch):

    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "attacks.csv").write_text(*blocks("flows.md", "csv"))
    monkeypatch.chdir(tmp_path)
    for line in "".join(blocks("flows.md", "sh")).splitlines():
        assert CliRunner().invoke(build_app(), shlex.split(line)[1:]).exit_code == 0
    assert set(pd.read_csv("labelled.csv")["label"]) == {"normal", "probe", "botnet"}
    for code in blocks("flows.md", "python"):
        exec(code, {})
    assert pd.read_csv("packets.csv")["flow"].nunique() == 1_000
    assert sharekit.flows("copy.pcap").packets_in_flows == len(pd.read_csv("packets.csv"))
