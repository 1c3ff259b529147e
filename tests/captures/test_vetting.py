"""`evaluate` on captures: each kind of leak fails its own check, and chance fails none."""

import gzip
import itertools
import json
import shutil
import subprocess
from random import Random

import numpy as np
import pytest
from scapy.layers.dns import DNS, DNSQR, DNSRR
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_RR
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import ARP, Dot1Q, Ether

import sharekit
from sharekit.anonymize.cryptopan import PrefixCipher
from sharekit.anonymize.migration import migrate
from sharekit.evaluate.captures import chance, compare, exposure, second_opinion
from sharekit.evaluate.captures.replacements import Pairs, shared_bits
from sharekit.ingest.hosts.addresses import distinct, from_text, to_text
from sharekit.workflows.evaluate_capture import evaluate_capture, is_capture_release
from tests.captures import files
from tests.captures.files import KEY, packed, pcap, pseudonym, read_frames
from tests.captures.planted import Builder

A, B, C = "192.0.2.201", "198.51.100.77", "203.0.113.9"
REAL_MAC, OTHER_MAC = "3c:97:0e:5e:c2:e7", "02:11:22:33:44:55"
CRYPTOPAN = PrefixCipher.cryptopan(KEY)


def failed(evaluation):
    return {check.name for check in evaluation.checks if check.status == "fail"}


def untested(evaluation):
    return {check.name for check in evaluation.checks if check.status == "not tested"}


def frame(source=A, destination=B, mac=REAL_MAC, **fields):
    return Ether(src=mac, dst=mac) / IP(src=source, dst=destination, **fields)


def hidden(source=A, destination=B, **fields):
    return frame(pseudonym(source), pseudonym(destination), OTHER_MAC, **fields)


@pytest.fixture
def judge(tmp_path):
    """Evaluate a release that was made by hand. Both are frames, or a whole file's bytes."""

    def run(real, released):
        for name, content in (("real", real), ("released", released)):
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else pcap(content))
        return evaluate_capture(tmp_path / "real", tmp_path / "released")

    return run


@pytest.mark.parametrize("strict", [False, True])
def test_own_release_passes_and_shows_what_is_kept(office, release, strict):
    evaluation = evaluate_capture(office, release(office, strict=strict).output)
    assert evaluation.verdict == "pass"
    figures = json.loads(json.dumps(evaluation.as_json()))
    assert figures["addresses"]["ipv4"] == {
        "in_original": 24,
        "in_release": 0,
        "equal_by_chance": 0,
    }
    lost = {name for name, share in figures["kept"].items() if share < 1}
    assert lost == ({"Times", "Ports", "TCP sequence numbers"} if strict else set())
    assert all(s["release"] == s["cryptopan"] for s in figures["exposure"]["ipv4"].values())
    assert "not differentially private" in evaluation.notes[0]
    assert "ε" not in repr(evaluation)


@pytest.mark.parametrize("scheme", [1, 2])
def test_bundle_passes_and_exposes_less_than_cryptopan(tmp_path, office, scheme):
    made = sharekit.multiview(office, tmp_path / "bundle", scheme=scheme, _random=Random(1))
    evaluation = evaluate_capture(office, made.bundle)
    assert evaluation.verdict == "pass"
    shares = evaluation.figures["exposure"]["ipv4"]["/8"]
    # Of 24 hosts, 18 share a /24 and 2 share another; 21 share a /8.
    assert shares["release"][4] == pytest.approx((18 * (1 - 0.9**17) + 2 * 0.1) / 24)
    assert shares["cryptopan"][4] == pytest.approx(21 * (1 - 0.9**20) / 24)


def test_bundle_with_other_files_or_a_changed_seed(office, bundle):
    (bundle.bundle / "notes.txt").write_text("hello")
    assert untested(evaluate_capture(office, bundle.bundle)) == {"bundle"}
    for private in (bundle.secret, office):
        shutil.copy(private, bundle.bundle / "extra")
        assert failed(evaluate_capture(office, bundle.bundle)) == {"bundle"}
    shutil.copy(office, bundle.bundle / "seed.pcap")
    with pytest.raises(sharekit.InputError, match="does not match its manifest"):
        evaluate_capture(office, bundle.bundle)


def test_nothing_hides_in_a_bundle(office, bundle):
    manifest = bundle.bundle / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"note": A}))
    assert untested(evaluate_capture(office, bundle.bundle)) == {"bundle"}
    (bundle.bundle / "old").mkdir()
    (bundle.bundle / "old/s.gz").write_bytes(gzip.compress(bundle.secret.read_bytes()))
    check = evaluate_capture(office, bundle.bundle).checks[-1]
    assert (check.status, "old/s.gz" in check.finding) == ("fail", True)


def test_unchanged_copy_fails(office):
    every = {"addresses", "networks", "macs", "text", "contents", "scapy"}
    assert failed(evaluate_capture(office, office)) == every


def test_traceanon_fails(tmp_path, office, traceanon):
    paths = [f"pcapfile:{office}", f"pcapfile:{tmp_path / 'peer.pcap'}"]
    subprocess.run([traceanon, "-s", "-d", "-c", KEY.decode(), *paths], check=True)
    evaluation = evaluate_capture(office, tmp_path / "peer.pcap")
    assert failed(evaluation) >= {"addresses", "macs", "text", "contents", "scapy"}
    assert "ARP headers" in evaluation.checks[0].finding
    shares = evaluation.figures["exposure"]["ipv4"]["/8"]
    assert shares["release"] == pytest.approx(shares["cryptopan"])


def test_kept_payload_fails(office, release):
    evaluation = evaluate_capture(office, release(office, keep_payload=True).output)
    assert failed(evaluation) == {"addresses", "text", "contents", "scapy"}


ANSWER = UDP(sport=53, dport=4000) / DNS(qd=DNSQR(qname="a.b"), an=DNSRR(rrname="a.b", rdata=C))
ROUTE = {"options": [IPOption_RR(routers=[A])]}
WITH_MAC = "::3e97:eff:fe5e:c2e7"
ARP_OF_A = Ether(src=OTHER_MAC, dst=OTHER_MAC) / ARP(hwsrc="0:0:0:0:0:0", psrc=A, pdst="0.0.0.0")
MIRAI = TCP(seq=int.from_bytes(packed(B)))


def ipv6(prefix, mac):
    return Ether(src=mac, dst=mac) / IPv6(src=prefix + WITH_MAC, dst="::1")


@pytest.mark.parametrize(
    ("real", "released", "checks"),
    [
        (frame() / TCP(), hidden() / TCP(), ""),
        (frame() / TCP(), frame(pseudonym(A), pseudonym(B)) / TCP(), "macs scapy"),
        (frame() / TCP(), frame(pseudonym(A), B, OTHER_MAC) / TCP(), "addresses scapy"),
        (frame() / ANSWER, hidden() / ANSWER, "contents scapy"),
        (frame(**ROUTE), hidden(**ROUTE), "addresses contents scapy"),
        (frame() / UDP() / "alice@example", hidden() / UDP() / "alice@example", "contents text"),
        (frame() / UDP() / b"\x9c\x81\xe3", hidden() / UDP() / b"\x9c\x81\xe3", "contents"),
        (ipv6("2001:db8:1", REAL_MAC), ipv6("2a00:5:6", OTHER_MAC), "macs"),
        (frame() / MIRAI, hidden() / MIRAI, "addresses scapy"),
    ],
)
def test_each_leak_fails_its_check(judge, real, released, checks):
    assert failed(judge([real], [released])) == set(checks.split())


def test_scapy_finds_a_short_name_and_an_address_that_no_header_holds(judge):
    finding = judge([frame() / ANSWER], [hidden() / ANSWER]).checks[-1].finding
    assert f"1 real address (such as {C}) and 1 real host name" in finding


def test_one_leak_is_found_among_many_batches(judge):
    arp, clean = bytes(ARP_OF_A).replace(b"\x02\x11", b"\0\x11"), bytes(hidden() / UDP())
    real = [bytes(frame() / UDP()) + b"payload " * 20] * 20_000
    cut = pcap([clean + bytes(160)] * 20_000 + [ARP_OF_A], snap=42)
    evaluation = judge([*real, arp], cut)
    assert failed(evaluation) == {"addresses", "scapy"}
    assert evaluation.figures["packets"] == 20_001


def test_leaks_are_found_when_headers_moved(judge):
    tagged = Ether(src=REAL_MAC, dst=REAL_MAC) / Dot1Q() / IP(src=A, dst=B) / UDP() / "my password"
    assert failed(judge([tagged], [hidden() / UDP() / "my password"])) == {"text", "contents"}


def test_mirai_numbers_follow_the_pseudonym(tmp_path, rewrite):
    probe, reply = frame() / MIRAI, frame(B, A) / TCP(flags="SA", ack=MIRAI.seq + 1)
    probe_out, reply_out = map(Ether, rewrite(probe, reply))
    assert probe_out.seq == reply_out.ack - 1 == int.from_bytes(packed(pseudonym(B)))
    assert evaluate_capture(tmp_path / "in", tmp_path / "out.pcap").verdict == "pass"
    assert [Ether(f).seq for f in rewrite(probe_out, reverse=True)] == [MIRAI.seq]


def masscan(target, sequence):
    ip_id = (int.from_bytes(packed(target)) ^ 443 ^ sequence) & 0xFFFF
    return IP(src=A, dst=target, id=ip_id) / TCP(dport=443, seq=sequence)


def test_masscan_ids_follow_the_pseudonym(tmp_path, rewrite, judge):
    link = Ether(src=REAL_MAC, dst=REAL_MAC)
    probes = [link / masscan(B, 0x9E3779B1 * n % 2**32) for n in range(1, 4)]
    error = frame(C, A) / ICMP(type=3) / bytes(masscan(B, 77))[:28]
    released = rewrite(*probes, error)
    assert evaluate_capture(tmp_path / "in", tmp_path / "out.pcap").verdict == "pass"
    assert rewrite(*released, reverse=True)[:3] == [*map(bytes, probes)]
    bundle = sharekit.multiview(tmp_path / "out.pcap", tmp_path / "bundle", views=2).bundle
    for out in released + read_frames(sharekit.views(bundle, tmp_path / "views").files[0]):
        ip = out[14:] if out[23] == 6 else out[42:]
        ip_id, target, port, sequence = (int.from_bytes(ip[at : at + 2]) for at in (4, 18, 22, 26))
        assert ip_id ^ port ^ sequence == target != int.from_bytes(packed(B)[2:])
    kept = judge(probes, [hidden(id=probe.id) / TCP(dport=443, seq=probe.seq) for probe in probes])
    assert failed(kept) == {"addresses"}
    assert "masscan" in kept.checks[0].finding


def test_what_cannot_be_judged_is_not_a_pass(judge, monkeypatch):
    real = [frame() / UDP() / "abcd"]
    assert untested(judge(real, [hidden() / UDP() / "wxyz"])) == {"contents"}
    clean = pcap([hidden() / UDP() / bytes(4)])
    assert judge(real, clean).verdict == "pass"
    assert untested(judge(real, clean + bytes(9))) == {"contents"}
    monkeypatch.setattr(second_opinion, "_PROTOCOLS", {"no": "such"})
    evaluation = judge(real, clean)
    assert (untested(evaluation), evaluation.verdict) == ({"scapy"}, "incomplete")


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("place", ["section", "interface", "packet", "names", "keys", "custom"])
def test_pcapng_annotations(judge, order, place):
    def pcapng(packet, text):
        note = {place: files.option(1, text, order)} if text else {}
        kind = {"names": 4, "keys": 10, "custom": 0xBAD}.get(place)
        return (
            files.section(order, note.get("section", b""))
            + files.interface(1, order, note.get("interface", b""))
            + files.packet_block(packet, order=order, options=note.get("packet", b""))
            + (files.block(kind, text, order) if kind and text else b"")
        )

    real = pcapng(frame(), b"at the bank")
    assert judge(real, pcapng(hidden(), b"")).verdict == "pass"
    assert failed(judge(real, gzip.compress(pcapng(hidden(), b"at the bank")))) == {"annotations"}
    assert judge(real, pcapng(hidden(), b"for Bob")).verdict != "pass"


def test_nested_packets_pass_once_released_and_fail_as_they_are(tmp_path, release):
    random = Random(4)
    built = [Builder(random.randbytes(60)).frame() for _ in range(120)]
    for link in {link for link, _ in built}:
        released = release(pcap([packet for kind, packet in built if kind == link], link)).output
        assert not failed(evaluate_capture(tmp_path / "in", released))
    assert "addresses" in failed(evaluate_capture(tmp_path / "in", tmp_path / "in"))


def test_comparison_stays_in_bounds(judge, monkeypatch):
    """As plain Python, where numpy checks every index."""
    monkeypatch.setattr(compare, "compare", compare.compare.__wrapped__)
    monkeypatch.setattr(second_opinion, "_read", lambda link, data: None)
    random = Random(5)
    for _ in range(60):
        link, packet = Builder(random.randbytes(60)).frame()
        damaged = bytearray(packet)
        damaged[random.randrange(len(packet))] = random.randrange(256)
        snaps = sorted(random.randrange(len(packet) + 9) for _ in range(2))
        evaluation = judge(
            pcap([packet], link, snap=snaps[1]), pcap([damaged], link, snap=snaps[0])
        )
        assert evaluation.verdict != "pass"


def test_unrelated_or_swapped_files_are_refused(tmp_path, office, release, judge, bundle):
    released, frames = release(office).output, read_frames(office)
    for real, other, message in [
        (released, office, "swapped"),
        (bundle.bundle, office, "give the original first"),
        (office, tmp_path, "manifest.json"),
    ]:
        with pytest.raises(sharekit.InputError, match=message):
            evaluate_capture(real, other)
    for real, other, message in [
        (frames, frames[1:], "79 packets, and the original has 80"),
        (frames, frames[::-1], "other sizes, times or ports"),
        (pcap(frames, snap=40), frames, "swapped"),
        ([], [], "no packets"),
    ]:
        with pytest.raises(sharekit.InputError, match=message):
            judge(real, other)


def test_captures_and_bundles_are_recognized(tmp_path, office, bundle):
    (tmp_path / "packed.csv").write_bytes(gzip.compress(office.read_bytes()))
    (tmp_path / "table.pcap").write_text("a,b\n1,2\n")
    assert all(map(is_capture_release, [office, bundle.bundle, tmp_path / "packed.csv"]))
    assert not any(map(is_capture_release, [tmp_path, tmp_path / "table.pcap", tmp_path / "no"]))


def clustered_hosts(count, seed=0):
    random = np.random.default_rng(seed)
    hosts = random.integers(0, 256, (count, 4), np.uint8)
    hosts[:, :3] = random.integers(11, 100, (12, 3))[random.integers(0, 12, count)]
    hosts[:, 2] += random.integers(0, 3, count, np.uint8)
    return distinct(hosts)[0]


def test_a_key_that_leaves_addresses_as_they_were_raises_no_alarm(judge, tmp_path, release):
    # Search the addresses, which is quicker than searching the keys.
    for number in itertools.count():
        key = number.to_bytes(32)
        cipher, hosts = PrefixCipher.cryptopan(key), np.zeros((1, 4), np.uint8)
        for byte in range(4):
            hosts = np.repeat(hosts, 256, axis=0)
            hosts[:, byte] = np.resize(np.arange(256), len(hosts))
            hosts = hosts[(cipher.forward(hosts) == hosts)[:, byte] & (hosts[:, 0] < 127)]
        if len(hosts := hosts[hosts[:, 0] > 0]):
            break
    lucky = to_text(hosts[0])
    subnet = [f"{lucky.rpartition('.')[0]}.{host}" for host in range(256)]
    (tmp_path / "site.key").write_text(key.hex())
    released = release(
        pcap([frame(B, h) / TCP(seq=int.from_bytes(packed(h))) for h in subnet])
    ).output
    evaluation = evaluate_capture(tmp_path / "in", released)
    assert evaluation.verdict == "pass"
    assert evaluation.figures["addresses"]["ipv4"]["equal_by_chance"] >= 1


def test_chance_explains_every_key_but_no_exempt_subnet():
    hosts = clustered_hosts(600)
    for number in range(150):
        moved = migrate(hosts, 8 + number % 25, bytes(32), Random(number))[1]
        for released in (PrefixCipher.cryptopan(number.to_bytes(32)).forward(hosts), moved):
            pairs = Pairs(hosts, released)
            assert not chance.left_unchanged(pairs)
            assert not chance.networks_left_unchanged(chance.networks(pairs))
    exempt = np.where(hosts[:, :1] == hosts[0, 0], hosts, CRYPTOPAN.forward(hosts))
    assert chance.left_unchanged(Pairs(hosts, exempt))
    # One moved network keeps every prefix relation, but no key leaves so many others.
    renumbered = np.vstack([hosts, from_text(["192.168.0.1"], 4)])
    moved = np.vstack([hosts, from_text(["192.169.0.1"], 4)])
    assert Pairs(renumbered, moved).keeps_prefixes
    assert chance.left_unchanged(Pairs(renumbered, moved))
    assert chance.only_shuffled(Pairs(hosts, np.roll(hosts, 7, axis=0)))
    assert chance.networks_left_unchanged(
        chance.networks(Pairs(hosts, hosts ^ np.uint8([0, 0, 0, 1])))
    )


def test_exposure_equals_that_of_a_played_attack():
    hosts, random, shares = clustered_hosts(200), np.random.default_rng(1), []
    real, seen = (a.view(">u4")[:, 0].astype(int) for a in (hosts, CRYPTOPAN.forward(hosts)))
    for _ in range(400):
        known = random.random(len(hosts)) < 0.03
        distances = seen[~known, None] ^ seen[known]
        if known.any():
            nearest = distances.argmin(axis=1)
            guess = seen[~known] ^ seen[known][nearest] ^ real[known][nearest]
            sure = distances.min(axis=1) < 1 << 17
            assert ((guess ^ real[~known])[sure] >> 16 == 0).all()
        shares.append(sure.mean() if known.any() else 0)
    (expected,) = exposure.exposed_shares(Pairs(hosts, CRYPTOPAN.forward(hosts)), 16, 0, [0.03])
    assert abs(np.mean(shares) - expected) < 4 * np.std(shares) / 20
    assert shared_bits(from_text([A, A, "192.0.3.0", "0.0.0.0"], 4)).tolist() == [32, 23, 0]
