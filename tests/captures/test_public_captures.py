"""The outside checker's verdict on every public and planted capture."""

import importlib.util
import os
from pathlib import Path

import pytest

import sharekit
from tests.captures.files import packed, read_frames

FOLDER = Path(os.environ.get("SHAREKIT_DATA", "unset")) / "pcap"
WITHOUT_IP = "ppp_microsecs_big_endian.pcap"
CAPTURES = [str(p.relative_to(FOLDER)) for p in sorted(FOLDER.glob("*/*")) if p.name != WITHOUT_IP]


@pytest.fixture(scope="module")
def checker(data, tshark):
    spec = importlib.util.spec_from_file_location("checker", data.parent / "tools/check_release.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def anonymized(capture, folder):
    key = sharekit.keygen(folder / "key")
    return sharekit.anonymize(capture, folder / "out.pcap", key=key).files[0].output


def viewed(capture, folder):
    bundle = sharekit.multiview(capture, folder / "bundle").bundle
    return sharekit.views(bundle, folder / "views", view=7).files[0]


@pytest.mark.parametrize("make", [anonymized, viewed])
@pytest.mark.parametrize("name", CAPTURES or ["unset"])
def test_checker_finds_no_fault(tmp_path_factory, data, checker, name, make):
    capture = data / "pcap" / name
    releases = [make(capture, tmp_path_factory.mktemp("release")) for _ in range(2)]
    # Only a fault that both releases share counts, so a clean first one settles it.
    assert not checker.faults(capture, releases[:1]) or not checker.faults(capture, releases)


def test_checker_catches_a_kept_payload(data, checker, release):
    capture = data / "pcap/planted/dns-a-name.pcap"
    assert checker.faults(capture, [release(capture, keep_payload=True).output])


def test_capture_without_ip_is_refused_by_name(data, release):
    with pytest.raises(sharekit.InputError, match="netlink"):
        release(data / "pcap/small" / WITHOUT_IP)


def test_planted_files(data, release):
    released = {p.stem: release(p).output.read_bytes() for p in (data / "pcap/planted").iterdir()}
    secrets = (
        packed("192.0.2.201"),
        packed("2001:db8:77:aa::c0:ffee")[-3:],
        b"\x5e\xc2\xe7",
        b"planted",
    )
    assert not [(name, s) for name, content in released.items() for s in secrets if s in content]
    assert released["checksum-of-cut-payload-a"] == released["checksum-of-cut-payload-b"]
    assert len(released["ip-cut-by-snaplen-in-dst"]) == 40 + 30
    assert released["tcp-timestamp"].endswith(bytes(12))
    assert read_frames(release(data / "pcap/planted/empty-raw-ip-frame.pcap").output)[0] == b""


@pytest.mark.parametrize("scheme", [1, 2])
@pytest.mark.parametrize("name", ["large/ndpi_gnutella.pcap.gz", "small/zeek_icmp6.pcap"])
def test_revealed_report_equals_the_original_report(tmp_path, data, tshark, name, scheme):
    capture = data / "pcap" / name
    tables = [
        f"-z{table},{of}" for table in ("conv", "endpoints") for of in ("ip", "ipv6", "tcp", "udp")
    ]
    fields = [f"-e{field}" for field in ("ip.addr", "ipv6.addr", "arp.dst.proto_ipv4", "tcp.port")]
    report = ["-Tfields", *fields, *tables]
    made = sharekit.multiview(capture, tmp_path / "bundle", views=2, scheme=scheme)
    sharekit.views(made.bundle, tmp_path / "reports", run=["tshark", "-nr", "{}", *report])
    result = sharekit.reveal(made.secret, tmp_path / "reports", tmp_path / "result.txt")
    assert result.output.read_text().splitlines() == tshark(capture, *report).splitlines()
    assert result.unmapped == result.foreign == 0
