"""Restoring addresses in text."""

import dataclasses
import io
import ipaddress
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sharekit.anonymize import reports
from sharekit.anonymize.migration import migrate
from sharekit.ingest.hosts.addresses import from_text, to_text
from tests.captures.files import KEY

FOUR = {"a": "10.1.2.3", "b": "192.0.2.200", "group": "239.1.2.3"}
SIX = {"x": "2001:db8:1:2::5", "local": "fe80::1", "mapped": "::ffff:192.0.2.9"}
BLOCKS = {"a24": ("a", 24), "b26": ("b", 26), "a32": ("a", 32), "x64": ("x", 64), "x80": ("x", 80)}


def with_blocks(names):
    networks = {n: ipaddress.ip_network((names[h], bits), False) for n, (h, bits) in BLOCKS.items()}
    backwards = ipaddress.ip_address(names["a"]).reverse_pointer
    nibbles = ipaddress.ip_address(names["x"]).reverse_pointer
    reverse = {"backwards": backwards, "upper": backwards.upper(), "nibbles": nibbles}
    zones = {"zone": backwards.partition(".")[2], "zone6": nibbles[32:]}
    return names | networks | reverse | zones | {"a0": networks["a24"][0]}


def build():
    migrations, shown = {}, {}
    for width, bits, real in ((4, 24, FOUR), (16, 64, SIX)):
        migrations[width], view = migrate(from_text(real.values(), width), bits, KEY, Random(1))
        shown |= dict(zip(real, map(to_text, view), strict=True))
    return migrations, with_blocks(shown), with_blocks(FOUR | SIX)


MIGRATIONS, SHOWN, REAL = build()


def restored(content):
    return b"".join(reports.Restorer(MIGRATIONS).restore_stream(io.BytesIO(content)))


@pytest.mark.parametrize(
    "template",
    [
        "{a},{b};{group}\t{x}|{local} {mapped}",
        '{{"id.orig_h":"{a}","note":"seen\\n{b}\\t{x}"}}',
        "{a}:443 [{x}]:443 {x}:443 {local}:80 {local}%eth0",
        "IP {a}.40000 > {b}.80: IP6 {x}.53 > {local}.546: {x}: {local}:",
        "Ends with {a}. Or {x}. ({a}-{b}) {a}->{b} {a}/{b} {x}/{local}",
        "src:{x} src:{a} 12:{x} 2024:{x} {x}:{local} conn_{a}_80.log ::ffff:{a}",
        "{a24} {b26} {a32} {x64} {x80} {a}/24 {x}/64 {a}/443 http://{a}/index.html",
        "{a24}:17 {b26}. {x64}:3",
        '"{a0}\\/24" {backwards}',
        "{a0}/255.255.255.0 {a0}/0.0.0.255 {a0} netmask 255.255.255.0 {a0}%2F24 eth0.{a24}",
        "{a}/255.255.255.0 {a}/255.255.255.255 {a} 255.255.255.255 {a}/0.0.0.0",
        "{a}.80.{b}.443 {a}.{b} {a}.40000.{b}.50000 1700000000.5.{a} eth0.{a} 1.3.6.1.2.{a}.7",
        r"\x09{a} \u0020{a} %20{a} \011{a} \x2c{a} 50%{a} \\{a}\c$ %20{x} \x09{backwards}",
        "{upper} {nibbles}. {zone} {zone6} PTR?{nibbles} _dns-sd._udp.{backwards}",
        "0.0.0.0 127.0.0.1 224.0.0.251:5353 ff02::fb:5353 ff02::1:2 :: ::1 255.255.255.255",
        "0.0.0.0/0 224.0.0.0/4 224.0.0.0/24 127.0.0.0/8 fe80::/64 ff00::/8 239.255.255.0/24",
        "12:34:56 fe:ff:ff:00:00:01 Conn::LOG 1.3.6.1.4.1.9 4.0.17 999.1.1.1 feed:me 2024:01:02",
    ],
)
def test_addresses_are_restored_wherever_they_stand(template):
    restorer = reports.Restorer(MIGRATIONS)
    assert restorer.restore_text(template.format(**SHOWN)) == template.format(**REAL)
    assert restorer.counts["unmapped"] == restorer.counts["foreign"] == 0


def test_other_spellings_of_ipv6():
    address = ipaddress.ip_address(SHOWN["x"])
    assert restored(address.exploded.upper().encode()) == REAL["x"].encode()


def test_what_cannot_be_mapped_back_is_flagged():
    wide = (
        ipaddress.ip_network((SHOWN["a"], 23), False),
        ipaddress.ip_network((SHOWN["x"], 48), False),
    )
    absent = ipaddress.ip_address(SHOWN["a"]) + 1
    for text in map(
        str,
        [
            *wide,
            absent,
            f"{SHOWN['a0']}/255.255.0.0",
            f"{SHOWN['a0']}/255.255.255.5",
            absent.reverse_pointer,
            SHOWN["zone"].partition(".")[2],
            SHOWN["zone6"][8:],
            "8.8.8.8",
            "8.8.8.0/24",
            "fd00::1",
            "239.9.9.9",
            "fe80::9",
            "ff02::1:ff12:3456",
        ],
    ):
        restorer = reports.Restorer(MIGRATIONS)
        assert restorer.restore_text(f"<{text}>") == f"<{text}[unmapped]>"
        assert [*restorer.listed["unmapped"]] == [text]


def test_run_with_two_readings_is_flagged():
    second = from_text([SHOWN["a"].partition(".")[2] + ".7"], 4)
    both = {"loose_originals": second, "loose_pseudonyms": second}
    migration = dataclasses.replace(MIGRATIONS[4], **both)
    run = f"{SHOWN['a']}.7"
    assert reports.Restorer(MIGRATIONS | {4: migration}).restore_text(run) == run + "[unmapped]"


def test_addresses_that_no_view_could_hold_are_listed_and_left():
    restorer, text = reports.Restorer(MIGRATIONS), "10.0.0.0/8 255.255.255.0 2001:db8::1"
    assert restorer.restore_text(text) == text
    assert [*restorer.listed["foreign"]] == text.split()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"])
@pytest.mark.parametrize("block_bytes", [3, 50, 1 << 20])
def test_encodings_and_block_ends_change_nothing(monkeypatch, encoding, block_bytes):
    monkeypatch.setattr(reports, "_BLOCK_BYTES", block_bytes)
    template = "café {a},{x64}\r\n{backwards}\r{local} {a0} 255.255.255.0 {nibbles} " * 3
    assert restored(template.format(**SHOWN).encode(encoding)) == template.format(**REAL).encode(
        encoding
    )


@given(
    st.lists(st.sampled_from([*"01259.:/\\fde \n", "::", "fd00:", "1.1.", "=" * 80]), max_size=60)
)
def test_any_text_comes_back_with_at_most_flags_added(pieces):
    text = "".join(pieces).encode()
    assert restored(text).replace(reports.FLAG.encode(), b"") == text


@pytest.mark.parametrize("unit", [b"fd00:", b"1.", b"2000:", b"f", b"ff02::1:"])
def test_long_runs_of_address_characters_end_quickly(unit):
    assert restored(unit * 50_000).replace(reports.FLAG.encode(), b"") == unit * 50_000
