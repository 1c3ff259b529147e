"""`anonymize`, `multiview`, `views`, `reveal` and `evaluate` on flow tables."""

import csv
import gzip
import hashlib
import io
import ipaddress
import json
import re
from random import Random

import pandas as pd
import pyarrow as pa
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from hypothesis import given
from hypothesis import strategies as st
from scapy.layers.l2 import Ether

import sharekit
from sharekit import InputError, UsageError
from sharekit.anonymize.keys import derive
from sharekit.anonymize.tables.tokens import Tokens
from sharekit.encoding.frame import read_frame
from sharekit.workflows.evaluate_anonymized_table import evaluate_anonymized_table
from tests.captures.files import KEY, pseudonym

A, B, SIX, MAC = "192.0.2.201", "198.51.100.77", "2001:db8:77:aa::c0:ffee", "3c:97:0e:5e:c2:e7"
AS_NUMBER = int(ipaddress.ip_address(A))
SECRETS = [A, SIX, MAC, str(AS_NUMBER), f"0x{AS_NUMBER:x}", "192-0-2-201", "alice", "bank.example"]
ZEEK = "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto service duration orig_bytes "
ZEEK += "resp_bytes conn_state missed_bytes history orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes"
CONNECTION = f"1700000000.25 Cx1 {A} 40000 {B} 443 tcp ssl,http 0.5 10 - SF 0 ^ShADf 3 150 2 99"


def number(address):
    return str(int(ipaddress.ip_address(address)))


def rows_of(path):
    return list(csv.DictReader(io.StringIO(path.read_text())))


def verdicts(evaluation):
    return {check.name: check.status for check in evaluation.checks if check.status != "pass"}


@pytest.fixture
def table(tmp_path):
    def write(columns, name="flows.csv"):
        pd.DataFrame(columns).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return write


@pytest.fixture
def anonymize(tmp_path, key):
    def run(path, name="out.csv", **options):
        return sharekit.anonymize(path, tmp_path / name, key=key, **options).files[0]

    return run


@pytest.fixture
def flows(table):
    """Three subnets of four hosts, and every kind of column that has no schema."""
    hosts = [f"10.{net}.7.{host}" for net in (1, 2, 3) for host in (1, 2, 9, 200)]
    columns = {
        "when": "2024-01-02 03:04:05",
        "from": hosts,
        "dst_ip": [SIX, "printer é", "224.0.0.251", *hosts[:9]],
        "nexthop": "10.1.7.254",
        "src_mac": MAC,
        "vlan": 12,
        "proto": "tcp",
        "bytes": range(60, 72),
        "src_as": 64496,
        "flow_id": [f"{host}-{B}" for host in hosts],
        "user": "alice",
        "remark": "=SUM(bank.example)",
        "label": "=Odd scan",
    }
    return table(columns)


def test_pseudonyms_are_those_of_a_capture_in_every_spelling(table, anonymize, rewrite):
    cells = [A, f"{A}:443", SIX, f"[{SIX}]:53", number(A), "3C-97-0E-5E-C2-E7", "-", "127.0.0.1"]
    released = anonymize(table({"src_ip": cells, "bytes": 1})).output
    mac = Ether(rewrite(Ether(src=MAC, dst=MAC, type=0x1234))[0]).src
    four, six = pseudonym(A), pseudonym(SIX)
    expected = [four, f"{four}:443", six, f"[{six}]:53", number(four), mac, "-", "127.0.0.1"]
    assert [row["src_ip"] for row in rows_of(released)] == expected
    restored = anonymize(released, "back.csv", reverse=True).output
    assert [row["src_ip"] for row in rows_of(restored)] == [*cells[:5], MAC, *cells[6:]]
    assert restored.stat().st_mode & 0o777 == 0o600


def test_each_column_is_kept_mapped_or_blanked(flows, anonymize):
    result = anonymize(flows)
    real, released = rows_of(flows), rows_of(result.output)
    first = released[0]
    assert [name for name in first if first[name] == real[0][name]] == [
        "when",
        "vlan",
        "proto",
        "bytes",
    ]
    assert [first[n] for n in ("user", "remark", "src_as", "label")] == ["", "", "0", "'=Odd scan"]
    assert first["from"] == pseudonym("10.1.7.1")
    assert len({row["flow_id"] for row in released}) == 12
    assert not re.search(r"printer|10\.\d\.7|198\.51|3c:97", result.output.read_text())
    assert result.summary.blanked == ("src_as", "user", "remark")
    restored = rows_of(anonymize(result.output, "back.csv", reverse=True).output)
    for name in ("from", "dst_ip", "nexthop", "src_mac"):
        assert [row[name] for row in restored] == [row[name] for row in real]
    assert [row["flow_id"] for row in restored] == [row["flow_id"] for row in released]


@pytest.mark.parametrize("headings", [ZEEK.split(), [f"field_{c}" for c in "abcdefghijklmnopqr"]])
def test_a_cell_that_does_not_fit_its_column_is_never_released(table, anonymize, headings):
    usual = CONNECTION.replace("1700000000.25", "2024-01-02T03:04:05Z").replace(A, B).split()
    rows = [usual] * 400 + [
        [*usual[:place], secret, *usual[place + 1 :]]
        for place in range(len(usual))
        for secret in [*SECRETS, f"seen at {A}"]
        if secret != number(A) or not re.fullmatch(r"[\d.-]+|2024.*", usual[place])
    ]
    result = anonymize(
        table(dict(zip(headings, zip(*rows, strict=True), strict=True))), header=True
    )
    assert [secret for secret in SECRETS if secret in result.output.read_text()] == []
    assert result.summary.blanked_cells
    first = list(rows_of(result.output)[0].values())
    assert first[3:13] == [usual[3], pseudonym(B), *usual[5:13]]


def test_whole_numbers_that_may_be_addresses_need_the_owners_word(tmp_path, table, anonymize):
    path = table(
        {"proto": "tcp", "peer_of": [number(A), number(B)], "bytes": 10**9, "ts": 17 * 10**8}
    )
    for refused in (lambda: anonymize(path), lambda: sharekit.multiview(path, tmp_path / "b")):
        with pytest.raises(InputError, match="addresses in 'peer_of'; name each"):
            refused()
    assert not (tmp_path / "out.csv").exists()
    for option, cell in (("address", number(pseudonym(A))), ("keep", number(A)), ("blank", "")):
        assert rows_of(anonymize(path, **{option: "PEER OF"}).output)[0]["peer_of"] == cell


def test_locations_are_blanked_and_a_target_is_no_label(table, anonymize):
    columns = {"bytes": 9, "geo.lat": 48.85, "src_country": "IN", "ip.checksum": "0x1a2b"}
    for target, expected in ((A, pseudonym(A)), ("alices-pc", "")):
        (row,) = rows_of(anonymize(table(columns | {"target": [target]})).output)
        assert list(row.values()) == ["9", "", "", "", expected]
    (row,) = rows_of(anonymize(table(columns | {"target": ["worm"]}), label="target").output)
    assert row["target"] == "worm"


def test_the_owners_schema_and_word_release_text_but_no_address(tmp_path, table, anonymize):
    path = table(
        {"site": ["Paris", "Oslo", A], "zone": ["dmz", "lab", "lab"], "payload": "s[2]=hi"}
    )
    schema = tmp_path / "own.toml"
    schema.write_text(
        'version = 1\nname = "own"\n[columns]\nsite = { type = "category" }\n'
        'zone = { type = "category", values = ["lab"] }\npayload = { type = "payload" }\n'
    )
    rows = rows_of(anonymize(path, schema=schema).output)
    assert [[*row.values()] for row in rows] == [
        ["Paris", "", ""],
        ["Oslo", "lab", ""],
        ["", "lab", ""],
    ]
    rows = rows_of(anonymize(path, keep=["site", "zone"], keep_payload=True).output)
    assert [[*row.values()] for row in rows[::2]] == [
        ["Paris", "dmz", "s[2]=hi"],
        ["", "lab", "s[2]=hi"],
    ]


@pytest.mark.parametrize("ending", [".csv", ".tsv.gz", ".log", ".jsonl", ".arff", ".parquet"])
@pytest.mark.parametrize("scheme", [1, 2])
def test_exchange_in_every_format(tmp_path, flows, ending, scheme):
    source = tmp_path / f"source{ending}"
    read_frame(flows).write(source)
    made = sharekit.multiview(
        source, tmp_path / "bundle", views=4, scheme=scheme, _random=Random(3)
    )
    assert evaluate_anonymized_table(source, made.bundle).verdict == "pass"
    done = sharekit.views(made.bundle, tmp_path / "views")
    views = [read_frame(path).cells.astype(str) for path in done.files]
    assert len({tuple(view["from"]) for view in views}) > 1
    assert all(view["bytes"].equals(views[0]["bytes"]) for view in views)
    assert not any(re.search(r"10\.\d\.7|^12$|3c:97|printer", c) for c in views[0].to_numpy().flat)
    restored = read_frame(sharekit.reveal(made.secret, done.folder, tmp_path / "real.csv").output)
    for name in ("from", "dst_ip", "bytes"):
        assert list(restored.cells[name]) == list(read_frame(flows).cells[name])


def test_reports_get_back_their_addresses_names_and_whole_numbers(tmp_path, table):
    path = table({"src_ip": [A, "printer é", SIX], "dst_ip": number(B), "bytes": 123456789})
    made = sharekit.multiview(path, tmp_path / "b", views=2, address="dst_ip", _random=Random(0))
    done = sharekit.views(made.bundle, tmp_path / "reports", run="cat {}")
    result = sharekit.reveal(made.secret, done.folder, tmp_path / "result.txt")
    assert result.output.read_bytes() == path.read_bytes()
    assert result.restored == 6


def test_parquet_integers_are_widened_and_envelopes_made_anew(tmp_path, anonymize):
    frame = pd.DataFrame({"src_ip": [167772161, 167772162], "id": [1, 2], "bytes": 5}).astype(
        "int32"
    )
    frame.attrs["note"] = "alice"
    frame.to_parquet(tmp_path / "in.parquet")
    released = anonymize(tmp_path / "in.parquet", "out.parquet", address="src_ip").output
    assert pd.read_parquet(released)["src_ip"][0] == int(number(pseudonym("10.0.0.1")))
    lines = ["#separator \\x09", "#path\talice's", "#open\talice", "#fields\t" + ZEEK, CONNECTION]
    (tmp_path / "conn.log").write_text(
        "\n".join([lines[0], *(x.replace(" ", "\t") for x in lines[1:])])
    )
    assert (
        b"alice"
        not in released.read_bytes() + anonymize(tmp_path / "conn.log", "o.log").output.read_bytes()
    )


def test_reverse_restores_hosts_that_look_special_and_groups_that_send(table, anonymize):
    hosts = {pseudonym(f"{n}.1.1.1").split(".")[0]: f"{n}.1.1.1" for n in range(256)}
    real = [hosts["127"], hosts["230"], "231.4.5.6", "127.0.0.1"]
    path = table({"src_ip": real, "dst_ip": real[::-1], "proto": "tcp"})
    result = anonymize(anonymize(path).output, "back.csv", reverse=True)
    assert (rows_of(result.output), result.ambiguities) == (rows_of(path), ())


@pytest.mark.parametrize("heading", ["src_ip", "ip.dsfield", "last_router"])
def test_a_heading_is_not_the_owners_word(table, anonymize, heading):
    path = table({heading: [number("74.125.228.4")], "last_seen_s": 17 * 10**8, "proto": "tcp"})
    with pytest.raises(InputError, match=f"addresses in '{heading}'; name each"):
        anonymize(path)
    released = anonymize(path, address=heading).output
    assert evaluate_anonymized_table(path, released).verdict == "pass"
    assert evaluate_anonymized_table(path, path).verdict != "pass"
    with pytest.raises(InputError, match="name each"):
        anonymize(released, "back.csv", reverse=True)
    back = anonymize(released, "back.csv", reverse=True, address=heading).output
    assert rows_of(back) == rows_of(path)


def test_numbers_made_from_a_rows_address_are_blanked(table, anonymize):
    numbers = [AS_NUMBER, AS_NUMBER + 1, *range(10**9, 10**9 + 6)]
    path = table({"dst_ip": A, "proto": "tcp", "port": 23, "seq": numbers, "peer_count": numbers})
    released = anonymize(path, keep="seq").output
    for name in ("seq", "peer_count"):
        assert [row[name] for row in rows_of(released)] == ["", "", *map(str, numbers[2:])]
    leaky = table(pd.read_csv(released).assign(peer_count=numbers), "leaky.csv")
    assert verdicts(evaluate_anonymized_table(path, leaky))["addresses"] == "fail"


def test_pieces_of_addresses_are_blanked(table, anonymize):
    pieces = {"src_octet_1": 192, "oct2": 9, "net": "192.9", "cidr": 24, "aspath": 64496, "smk": 8}
    labels = ["192.0.2.x", "192[.]0[.]2[.]201", "net 192.9/16", "h-c00002c9", "from AS64496"]
    fine = ["Botnet-V50-3-TCP-CC106", "CVE-2017-0144", "TLS 1.2"]
    path = table(pieces | {"zone": "192-9-200", "bytes": 5, "label": labels + fine})
    rows = [[cell for cell in row.values() if cell] for row in rows_of(anonymize(path).output)]
    assert rows == [["5"]] * len(labels) + [["5", label] for label in fine]


@pytest.mark.parametrize("column", [{"src_as": 64496}, {"uid": "Cx1"}, {"user": ["al", "bo"]}])
def test_evaluate_refuses_swapped_tables(table, anonymize, column):
    path = table({"src_ip": [A, B], "bytes": 5} | column)
    with pytest.raises(InputError, match="swapped"):
        evaluate_anonymized_table(anonymize(path).output, path)


def test_evaluate_finds_the_original_in_a_bundle(tmp_path, flows):
    bundle = sharekit.multiview(flows, tmp_path / "bundle", views=2, _random=Random(0)).bundle
    (bundle / "copy.csv").write_bytes(flows.read_bytes())
    assert verdicts(evaluate_anonymized_table(flows, bundle)) == {"bundle": "fail"}


def test_command_takes_tables_and_captures_together(tmp_path, run, key, flows, office):
    with flows.open("a") as file:
        file.write(f"{A},1,2,3,4,5,6,7\n")
    done = run("anonymize", flows, office, "--key", key, "-o", "out", "--keep", "user")
    said = " ".join(done.stderr.split())
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "flows.anon.csv",
        "office.anon.pcap",
    }
    assert "Wrote 12 rows" in said
    assert "Blanked: src_as, remark" in said
    assert "the text of user, label is released" in said
    assert "left out 1 row" in said
    assert "view indistinguishability" in run("multiview", flows).stderr
    assert run("views", "flows.bundle", "--view", 2).returncode == 0
    assert (tmp_path / "flows.views/view-02.csv").exists()


def test_mistakes(tmp_path, table, flows, office, anonymize):
    for path, options, message in [
        (flows, {"strict": True}, "is a table"),
        (flows, {"keep": ["nothing"]}, "no column 'nothing'"),
        (flows, {"keep": ["user"], "blank": ["user"]}, "two of"),
        (office, {"blank": ["user"]}, "are for tables"),
    ]:
        with pytest.raises(UsageError, match=message):
            anonymize(path, **options)
    (tmp_path / "keys.jsonl").write_text(json.dumps({"bytes": {A: 5}}))
    with pytest.raises(InputError, match="address in the name of column 1"):
        anonymize(tmp_path / "keys.jsonl")
    with pytest.raises(InputError, match="holds no IP address"):
        sharekit.multiview(table({"proto": ["tcp"], "bytes": 1}, "bare.csv"), tmp_path / "bundle")


def test_evaluate_names_each_leak(table, flows, anonymize):
    released = anonymize(flows).output
    assert evaluate_anonymized_table(flows, released).verdict == "pass"
    real, clean = (pd.read_csv(path, dtype=str) for path in (flows, released))
    for change, expected in [
        ({"nexthop": real["nexthop"]}, {"addresses": "fail"}),
        ({"src_mac": MAC}, {"macs": "fail"}),
        ({"src_as": real["src_as"]}, {"identifiers": "fail"}),
        ({"flow_id": real["flow_id"]}, {"addresses": "fail", "identifiers": "fail"}),
        ({"bytes": real["from"].map(number)}, {"addresses": "fail"}),
        ({"remark": real["remark"]}, {"unknown_columns": "not tested"}),
    ]:
        leaky = table(clean.assign(**change), "leaky.csv")
        assert verdicts(evaluate_anonymized_table(flows, leaky)) == expected
    for other in (clean[1:], clean.assign(bytes=0, vlan=0, proto="udp")):
        with pytest.raises(InputError, match="not an anonymized copy"):
            evaluate_anonymized_table(flows, table(other, "other.csv"))


def test_public_tables(tmp_path, data, anonymize):
    """The first rows of each. The searches here share no code with the product."""
    dotted = re.compile(
        r"(?<![\d.])(?!0\.0\.0\.0|127\.|224\.0\.[01]\.|255\.|239\.255\.255\.250)(?:\d+\.){3}\d+"
    )
    others = re.compile(
        r"(?:[0-9a-f]{2}:){5}(?!00|ff)[0-9a-f]{2}|fe80::[\w:]+|[sd]\[\d+\]=\S{8}|,2852,"
    )
    for source in sorted((data / "flows").iterdir()):
        with gzip.open(source, "rb") as file:
            head = b"".join(line for line, _ in zip(file, range(600), strict=False))
        path = tmp_path / source.stem
        path.write_bytes(head)
        text = head.decode(errors="replace")
        real = {*dotted.findall(text), *others.findall(text)}
        result = anonymize(path, f"anon-{source.stem}")
        assert not result.summary.blanked_cells, source.name
        releases = [result.output]
        assert evaluate_anonymized_table(path, result.output).verdict == "pass", source.name
        if result.summary.mapped:
            made = sharekit.multiview(
                path, tmp_path / f"{source.stem}.b", views=2, _random=Random(0)
            )
            done = sharekit.views(made.bundle, tmp_path / f"{source.stem}.v")
            releases += done.files
            back = sharekit.reveal(
                made.secret, done.folder, tmp_path / f"back{done.files[0].suffix}"
            )
            before, after = read_frame(path), read_frame(back.output)
            names = [n for n in before.identifiers if before.schema.columns[n].type == "address"]
            assert after.cells[names].astype(str).equals(before.cells[names].astype(str)), (
                source.name
            )
        for release in releases:
            text = release.read_text()
            assert not real & {*dotted.findall(text), *others.findall(text)}, source.name


@given(st.lists(st.text("ab1\0é", max_size=80) | st.text("09", min_size=1), min_size=1))
def test_tokens_are_a_cbc_mac_of_each_id(ids):
    def token(text):
        data = text.encode()
        body = hashlib.sha256(data).digest() if len(data) > 64 else data
        message = len(data).to_bytes(16, "little") + body + bytes(-len(body) % 16)
        cipher = Cipher(algorithms.AES(derive(KEY, "record ids")), modes.CBC(bytes(16)))
        tag = cipher.encryptor().update(message)[-16:]
        number = int.from_bytes(tag[:8], "little") % 10**15
        return str(number) if text.isdigit() else f"x{tag[:9].hex()}"

    assert Tokens(KEY)(pa.array(ids)).to_pylist() == [*map(token, ids)]
    listed = pa.array(["x", f'["{ids[0]}a","b"]'])
    assert Tokens(KEY)(listed)[1].as_py() == f'["{token(ids[0] + "a")}","{token("b")}"]'
