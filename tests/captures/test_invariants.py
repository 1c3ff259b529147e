"""What makes the views right, and the real one impossible to single out."""

import hashlib
import hmac
import ipaddress
import itertools
import json
import math
from collections import Counter
from random import Random

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from hypothesis import given
from hypothesis import strategies as st
from scapy.contrib.mpls import MPLS
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.l2 import GRE, Dot1Q, Ether
from scapy.layers.vxlan import VXLAN
from scipy import stats

import sharekit
from sharekit.anonymize import indistinguishability
from sharekit.anonymize.exchange import Secret
from sharekit.anonymize.migration import host_cipher, migrate
from sharekit.anonymize.shuffles import Settings, Shuffles
from sharekit.ingest.hosts.addresses import from_bytes, from_text, to_text
from tests.captures.files import KEY, packed, pcap, read_frames

NO_IPV6 = np.empty((0, 16), np.uint8)
seeds, schemes = st.integers(0, 2**32), st.sampled_from([1, 2])
families = st.sampled_from([(4, 8), (4, 16), (4, 21), (4, 24), (4, 32), (16, 48), (16, 64)])


def population(random, width=4, bits=24, groups=12):
    """Groups of uneven sizes under ordinary prefixes."""
    hosts, low = set(), 8 * width - bits
    for first_byte in random.sample(range(33, 99), groups):
        prefix = (first_byte << bits - 8 | random.getrandbits(bits - 8)) << low
        hosts |= {prefix | random.getrandbits(low) for _ in range(random.choice([1, 1, 2, 3, 9]))}
    return from_bytes(b"".join(host.to_bytes(width) for host in sorted(hosts)), width)


def numbers(addresses):
    return [int.from_bytes(address.tobytes()) for address in addresses]


def shuffles_of(addresses, scheme, bits=24, seed=bytes(32)):
    empty = {4: np.empty((0, 4), np.uint8), 16: NO_IPV6}
    settings = Settings(scheme, 5, {4: min(bits, 32), 16: bits}, seed)
    return Shuffles(empty | {addresses.shape[1]: addresses}, settings)


class FixedRealView(Random):
    def __init__(self, real_view):
        super().__init__(0)
        self.real_view = real_view

    def randint(self, lowest, highest):
        return self.real_view


@given(seeds, families, schemes)
def test_views_are_shuffles_of_the_real_one(seed, family, scheme):
    (width, bits), random = family, Random(seed)
    real, low = population(random, *family), 8 * family[0] - family[1]
    migration, real_view = migrate(real, bits, KEY, random)
    groups = {host >> low for host in numbers(real)}
    # Each group has exactly one key index.
    assert sorted(prefix >> low for prefix in numbers(migration.original_prefixes)) == sorted(
        groups
    )
    assert np.array_equal(migration.restore(real_view)[0], real)

    seed_trace = shuffles_of(real_view, scheme, bits).seed(3)[width]
    analysts = shuffles_of(seed_trace, scheme, bits)
    views = [analysts.view(number)[width] for number in range(1, 6)]
    assert np.array_equal(views[2], real_view)
    truth = numbers(real_view)
    for view in map(numbers, [seed_trace, *views]):
        assert len(set(view)) == len(real)
        assert {host >> low for host in view} == {host >> low for host in truth}
        assert len({host >> low for host in view}) == len(groups)
        if scheme == 2:
            assert set(view) == set(truth)
        else:
            assert [host % 2**low for host in view] == [host % 2**low for host in truth]
            assert len({(a >> low, b >> low) for a, b in zip(view, truth, strict=True)}) == len(
                groups
            )


@given(seeds, families)
def test_real_view_keeps_shared_lengths_inside_groups_only(seed, family):
    random, low = Random(seed), 8 * family[0] - family[1]
    real = population(random, *family, groups=5)
    pairs = zip(numbers(real), numbers(migrate(real, family[1], KEY, random)[1]), strict=True)
    for (a, new_a), (b, new_b) in itertools.combinations(pairs, 2):
        before, after = (a ^ b).bit_length(), (new_a ^ new_b).bit_length()
        assert after == before if before <= low else after > low


def test_key_indices_are_in_random_order():
    real, random = from_text(["11.0.0.1", "12.0.0.1", "13.0.0.1"], 4), Random(0)
    orders = Counter(
        migrate(real, 24, KEY, random)[0].original_prefixes.tobytes() for _ in range(600)
    )
    assert len(orders) == 6
    assert stats.chisquare(list(orders.values())).pvalue > 0.001


@given(seeds)
def test_no_host_leaves_its_stratum(seed):
    random = Random(seed)
    _, real_view = migrate(population(random, groups=random.randrange(1, 40)), 24, KEY, random)
    sizes = Counter(host >> 8 for host in numbers(real_view))
    classes = Counter(math.ceil(math.log2(size)) for size in sizes.values())
    strata = [[]]
    for size_class in sorted(classes, reverse=True):
        strata[-1].append(size_class)
        if sum(classes[c] for c in strata[-1]) >= 4:
            strata.append([])
    stratum_of = {
        c: min(n, max(len(strata) - 2, 0)) for n, merged in enumerate(strata) for c in merged
    }

    def stratum(host):
        return stratum_of[math.ceil(math.log2(sizes[host >> 8]))]

    moved = shuffles_of(real_view, 2, seed=random.randbytes(32)).view(1)[4]
    assert [*map(stratum, numbers(moved))] == [*map(stratum, numbers(real_view))]


def test_pool_holds_no_special_range_and_can_be_used_up():
    real = from_text([f"{first}.1.2.3" for first in range(1, 218) if first != 127], 4)
    pseudonyms = [*map(to_text, migrate(real[:215], 8, KEY, Random(0))[1])]
    assert len({text.split(".")[0] for text in pseudonyms}) == 215
    assert all(ipaddress.ip_address(text).is_global for text in pseudonyms)
    assert not any(ipaddress.ip_address(text).is_multicast for text in pseudonyms)
    with pytest.raises(sharekit.UsageError, match=r"216 IPv4 groups.*only 215.*--prefix"):
        migrate(real, 8, KEY, Random(0))


@pytest.mark.parametrize(
    ("address", "network"),
    [
        ("169.254.1.2", "169.254.0.0/16"),
        ("239.1.2.3", "224.0.0.0/4"),
        ("fe80::211:22ff:fe33:4455", "fe80::/64"),
        ("ff02::1:ff33:4455", "ff02::1:ff00:0/104"),
        ("ff3e:40:2001:db8::1", "ff3e::/16"),
    ],
)
def test_loose_addresses_are_redrawn_in_their_class_for_all_views(address, network):
    real = from_text([address], len(packed(address)))
    migration, real_view = migrate(real, 24, KEY, Random(0))
    assert to_text(real_view[0]) != address
    assert ipaddress.ip_address(to_text(real_view[0])) in ipaddress.ip_network(network)
    assert np.array_equal(shuffles_of(real_view, 2).view(1)[real.shape[1]], real_view)
    assert np.array_equal(migration.restore(real_view)[0], real)


def test_addresses_that_embed_ipv4_stand_alone():
    starts = ("::ffff:", "64:ff9b::", "2002:c000:201::", "2001:0:1:2::", "2001:db8::5efe:")
    real = from_text([f"{start}192.0.2.{host}" for start in starts for host in (1, 2)], 16)
    migration, real_view = migrate(real, 64, KEY, Random(0))
    assert len({host >> 64 for host in numbers(real_view)}) == 10
    assert {host >> 120 for host in numbers(real_view)} == {0xFD}
    assert np.array_equal(migration.restore(real_view)[0], real)


def test_only_the_trace_hash_depends_on_the_real_view(tmp_path, office):
    manifests, real_views, results = [], [], []
    for real in (1, 4):
        made = sharekit.multiview(
            office, tmp_path / f"b{real}", views=4, _random=FixedRealView(real)
        )
        manifests.append(json.loads((made.bundle / "manifest.json").read_text()))
        real_views.append(sharekit.views(made.bundle, tmp_path / f"v{real}", view=real).files[0])
        results.append(repr(made).replace(f"b{real}", ""))
        shared = b"".join(path.read_bytes() for path in made.bundle.iterdir()) + repr(made).encode()
        secrets = json.loads(made.secret.read_text())["content"]
        assert not [
            n for n, v in secrets.items() if isinstance(v, str) and v and v.encode() in shared
        ]
        assert Secret.read(made.secret).migrations[4].key not in shared
        assert sorted(path.name for path in made.bundle.iterdir()) == ["manifest.json", "seed.pcap"]
    assert [n for n in manifests[0] if manifests[0][n] != manifests[1][n]] == ["seed_trace_sha256"]
    assert real_views[0].read_bytes() == real_views[1].read_bytes()
    assert results[0] == results[1]


def test_views_differ_only_in_addresses_and_their_checksums(tmp_path, bundle, office, tshark):
    views = [*sharekit.views(bundle.bundle, tmp_path / "views").files, bundle.bundle / "seed.pcap"]
    same = (
        "frame.time_epoch frame.len ip.id ip.ttl tcp.port tcp.seq_raw tcp.flags udp.port icmp.type"
    )
    fields = ["-Tfields", *(f"-e{name}" for name in same.split())]
    assert {tshark(view, *fields) for view in views} == {tshark(office, *fields)}
    checks = [f"-o{protocol}.check_checksum:TRUE" for protocol in ("ip", "tcp")]
    checks += [
        "-Tfields",
        "-eip.checksum.status",
        "-etcp.checksum.status",
        "-eicmp.checksum.status",
    ]
    (statuses,) = {tshark(view, *checks) for view in views}
    assert "1" in statuses
    assert "0" not in statuses
    assert len({view.read_bytes() for view in views}) > 1


def test_macs_and_circuit_ids_are_constant(tmp_path):
    def frame(n):
        link = Ether(src=f"00:1b:21:00:00:{n:02x}", dst=f"00:1b:21:00:01:{n:02x}")
        ip = IP(src="192.0.2.1", dst="192.0.2.2")
        tunnels = GRE(key_present=1, key=n) / ip / UDP(sport=9, dport=4789) / VXLAN(flags=8, vni=n)
        return link / Dot1Q(vlan=n) / MPLS(label=100 + n) / ip / tunnels / link / ip / TCP()

    (tmp_path / "in").write_bytes(pcap([frame(1), frame(2)]))
    made = sharekit.multiview(tmp_path / "in", tmp_path / "bundle", views=3)
    views = sharekit.views(made.bundle, tmp_path / "views").files
    first, second = read_frames(views[0])
    assert first == second
    assert len(first) == len(frame(1))
    assert len({view.read_bytes() for view in views}) == 1  # One group has nobody to trade with.


def test_real_view_is_uniform(tmp_path, office):
    random = Random(0)
    made = (
        sharekit.multiview(office, tmp_path / str(n), views=4, _random=random) for n in range(120)
    )
    counts = Counter(Secret.read(result.secret).real_view for result in made)
    assert sorted(counts) == [1, 2, 3, 4]
    assert stats.chisquare(list(counts.values())).pvalue > 0.001


def trials(scheme, runs):
    """The real addresses, the real view's position among five, the seed and the views."""
    random = Random(scheme)
    real = population(random)
    for _ in range(runs):
        _, real_view = migrate(real, 24, random.randbytes(32), random)
        seed, number = random.randbytes(32), random.randint(1, 5)
        seed_trace = shuffles_of(real_view, scheme, seed=seed).seed(number)[4]
        analysts = shuffles_of(seed_trace, scheme, seed=seed)
        yield real, number - 1, seed_trace, [analysts.view(n)[4] for n in range(1, 6)]


def test_address_statistics_do_not_find_scheme_one_real_view():
    def neighbours_share(view):
        return -sum((a ^ b).bit_length() for a, b in itertools.pairwise(numbers(view)))

    runs, found = 700, Counter()
    for _, real, seed_trace, views in trials(1, runs):
        found["prefixes"] += real == np.argmax([neighbours_share(view) for view in views])
        found["seed"] += real == np.argmax([(view == seed_trace).sum() for view in views])
    assert all(stats.binomtest(int(hits), runs, 1 / 5).pvalue > 0.001 for hits in found.values())


def test_shared_ttls_find_scheme_two_real_view():
    for real, position, _, views in trials(2, 30):
        ttls = real[:, 0].tolist()  # One for each true subnet.
        mixtures = [
            len({(h >> 8, t) for h, t in zip(numbers(v), ttls, strict=True)}) for v in views
        ]
        assert np.argmin(mixtures) == position


def test_shuffle_follows_its_definition_and_never_changes():
    slots = from_text([f"{first}.0.0.0" for first in range(11, 19)], 4)
    stream = hashlib.shake_256(b"sharekit views 1" + bytes(32) + b"\0\0\0\x02").digest(64)
    expected = sorted(range(8), key=lambda slot: stream[8 * slot : 8 * slot + 8])
    assert shuffles_of(slots, 1).permutations(2)[4].tolist() == expected == [0, 6, 4, 7, 1, 3, 2, 5]


def test_host_bit_map_follows_its_definition_and_never_changes():
    key = hmac.digest(KEY, b"sharekit 1 IPv4 host bits", "sha256")[:16]
    encrypt = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update
    bits = f"{int.from_bytes(packed('11.22.33.44')):032b}"
    blocks = (int(f"{bits[:n]}1".ljust(128, "0"), 2).to_bytes(16) for n in range(24, 32))
    host = 44 ^ int("".join(str(encrypt(block)[0] >> 7) for block in blocks), 2)
    mapped = host_cipher(KEY, 4).forward(from_text(["11.22.33.44"], 4), 24)
    assert to_text(mapped[0]) == f"11.22.33.{host}" == "11.22.33.61"


def test_groups_have_independent_host_bit_maps():
    same_host = (np.arange(50_000) << 8 | 7).astype(">u4").view(np.uint8).reshape(-1, 4)
    counts = np.bincount(host_cipher(KEY, 4).forward(same_host, 24)[:, 3], minlength=256)
    assert stats.chisquare(counts).pvalue > 0.001


@given(st.lists(st.integers(1, 4), min_size=1, max_size=5), st.integers(1, 5))
def test_indistinguishability_matches_brute_force(sizes, known):
    known, groups = min(known, len(sizes)), [g for g, size in enumerate(sizes) for _ in range(size)]
    survives = [len(set(draw)) == known for draw in itertools.combinations(groups, known)]
    figure = indistinguishability.of_stratum(np.array(sizes), known)
    assert figure == pytest.approx(-math.log(np.mean(survives)), abs=1e-9)


def test_indistinguishability_matches_the_closed_form_for_many_equal_groups():
    groups, size, known = 20_000, 7, 2000
    ratios = (size * (groups - n) / (size * groups - n) for n in range(known))
    figure = indistinguishability.of_stratum(np.full(groups, size), known)
    assert figure == pytest.approx(-sum(map(math.log, ratios)), rel=1e-6)
