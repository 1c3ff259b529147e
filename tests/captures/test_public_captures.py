"""The outside checker's verdict on every public and planted capture."""

import functools
import importlib.util
import itertools
import subprocess
from random import Random

import pytest

import sharekit
from sharekit.workflows.evaluate_capture import evaluate_capture
from tests.captures.files import packed, read_frames

WITHOUT_IP = "ppp_microsecs_big_endian.pcap"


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


def dissected_together(dissect, paths, merged, forms=("-Tfields", "-Tpdml")):
    """Stands in for the checker's `dissect`, as starting tshark costs more than reading a file."""
    subprocess.run(["mergecap", "-a", "-I", "none", "-w", merged, *paths], check=True)
    counts = {path: len(read_frames(path)) for path in paths}

    @functools.cache
    def parts(form, *options):
        end = "</packet>" if form == "-Tpdml" else "\n"
        *packets, _ = dissect(merged, form, *options).split(end)
        assert len(packets) == sum(counts.values())
        left = iter(packets)
        return {path: end.join([*itertools.islice(left, n), ""]) for path, n in counts.items()}

    return lambda path, form, *options: (
        parts(form, *options)[path]
        if path in counts and form in forms
        else dissect(path, form, *options)
    )


@pytest.mark.parametrize("folder", ["planted", "small", "large"])
def test_checker_finds_no_fault(tmp_path_factory, monkeypatch, data, checker, folder):
    captures = [p for p in sorted((data / "pcap" / folder).iterdir()) if p.name != WITHOUT_IP]
    jobs = list(itertools.product(captures, (anonymized, viewed)))
    releases = [make(capture, tmp_path_factory.mktemp("release")) for capture, make in jobs]
    merged = tmp_path_factory.mktemp("merged")
    dissect = dissected_together(checker.dissect, releases, merged / "releases")
    # Originals share addresses, so together they would be taken for retransmissions and read less
    # deeply. Only their outer fields are read that way, and only where mergecap copies them whole.
    plain = [p for p in captures if p.suffix != ".pcapng" and p.stem != "ends-mid-packet"]
    dissect = dissected_together(dissect, plain, merged / "originals", ["-Tfields"])
    monkeypatch.setattr(checker, "dissect", dissect)
    faults = {}
    for (capture, make), release in zip(jobs, releases, strict=True):
        # Only a fault that two releases share counts, so a clean first one settles it.
        if checker.faults(capture, [release]):
            second = make(capture, tmp_path_factory.mktemp("release"))
            faults[capture.name, make.__name__] = checker.faults(capture, [release, second])
    assert jobs
    assert not any(faults.values()), faults


def test_evaluate_passes_every_release_and_fails_every_copy(tmp_path_factory, data, key):
    captures = [p for p in sorted(data.glob("pcap/[ps]*/*")) if p.name != WITHOUT_IP]
    verdicts = {}
    for capture in [*captures, data / "pcap/large/libtrace_fragtest.pcap.gz"]:
        folder = tmp_path_factory.mktemp("release")
        release = sharekit.anonymize(capture, folder / "out.pcap", key=key).files[0].output
        bundle = sharekit.multiview(capture, folder / "bundle", strict=True, _random=Random(0))
        releases = (release, bundle.bundle, capture)
        verdicts[capture.name] = [evaluate_capture(capture, path).verdict for path in releases]
    assert not {name: got for name, got in verdicts.items() if got != ["pass", "pass", "fail"]}


def test_checker_catches_a_kept_payload(tmp_path, monkeypatch, data, checker, release):
    capture = data / "pcap/planted/dns-a-name.pcap"
    clean = release(capture).output.rename(tmp_path / "clean.pcap")
    releases = [clean, release(capture, keep_payload=True).output]
    together = dissected_together(checker.dissect, releases, tmp_path / "all.pcapng")
    monkeypatch.setattr(checker, "dissect", together)
    assert [bool(checker.faults(capture, [path])) for path in releases] == [False, True]
    assert "192.0.2.201" in checker.identities(releases[1])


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
