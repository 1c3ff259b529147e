"""KDD's features against a naive loop, and their definitions against the published records."""

import tomllib

import numpy as np
import pandas as pd
import pytest

import sharekit
from sharekit.ingest.flows import kdd, services
from sharekit.workflows import flows as workflow
from tests.flows.packets import CLIENT, SERVER, dialogue, icmp, ip, tcp, udp
from tests.kdd import NAMES, ROOT

SYN_ERRORS, REJECTIONS = {"S0", "S1", "S2", "S3", "SH"}, {"REJ", "RSTO", "RSTOS0", "RSTR"}


def naive(row, window, prefix):
    host = [other for other in window if other.dst_addr == row.dst_addr]
    service = [other for other in window if other.service == row.service]

    def distinct(values):
        return len(set(values)) / len(values) if len(set(values)) > 1 else 0

    found = {
        "count": len(host),
        "srv_count": len(service),
        "same_srv_rate": np.mean([other.service == row.service for other in host]),
        "diff_srv_rate": distinct([other.service for other in host]),
        "srv_diff_host_rate": distinct([other.dst_addr for other in service]),
    }
    for name, group in (("", host), ("srv_", service)):
        found[f"{name}serror_rate"] = np.mean([other.flag in SYN_ERRORS for other in group])
        found[f"{name}rerror_rate"] = np.mean([other.flag in REJECTIONS for other in group])
    if prefix:
        found["same_src_port_rate"] = np.mean([other.src_port == row.src_port for other in host])
    return {prefix + name: value for name, value in found.items()}


@pytest.mark.parametrize("size", [100, 255])
def test_windows_agree_with_a_naive_loop_across_blocks(simulated, monkeypatch, size):
    def in_pieces(blocks, size, features=kdd.features):
        pieces = (f.take(at) for f in blocks for at in np.array_split(np.arange(len(f)), 40))
        return features(pieces, size)

    monkeypatch.setattr(workflow.kdd, "features", in_pieces)
    table = sharekit.flows(simulated[1], features="kdd", kdd_window=size).table
    rows = list(table.itertuples())
    expected = pd.DataFrame(
        naive(row, [other for other in rows[: n + 1] if row.start - other.start <= 2], "")
        | naive(row, rows[max(0, n + 1 - size) : n + 1], "dst_host_")
        for n, row in enumerate(rows)
    )
    assert len(expected.columns) == 19
    assert (table[expected.columns] - expected).abs().max(axis=None) <= 0.00501


def test_basic_features(flows_of):
    land = tcp("S", hosts=(SERVER, SERVER), ports=(139, 139))
    teardrop = ip(CLIENT, SERVER, 17, udp(28, ports=(60_000, 60_001))[34:], fragment=0x2000)
    frames = [tcp("UA", 9), land, teardrop, udp(30), icmp(8), icmp(3, 3, back=True)]
    timed = [*dialogue(">S <SA"), *enumerate([*frames, ip(CLIENT, SERVER, 50, bytes(20))], 2)]
    table = flows_of(*timed, features="kdd")
    assert list(table)[5:] == [*NAMES[:9], *NAMES[22:41]]
    assert table[list(NAMES[:9])].values.tolist() == [
        [2, "tcp", "http", "S1", 9, 0, 0, 0, 1],
        [0, "tcp", "netbios_ssn", "S0", 0, 0, 1, 0, 0],
        [0, "udp", "private", "SF", 28, 0, 0, 1, 0],
        [0, "udp", "domain_u", "SF", 30, 0, 0, 0, 0],
        [0, "icmp", "eco_i", "SF", 8, 0, 0, 0, 0],
        [0, "icmp", "urp_i", "SF", 8, 0, 0, 0, 0],
    ]


def test_a_flood_stops_counting_where_the_data_does(flows_of):
    table = flows_of(*((0, tcp("S", ports=(2_000 + n, 80))) for n in range(600)), features="kdd")
    columns = ["count", "serror_rate", "dst_host_count", "dst_host_same_src_port_rate"]
    assert list(table[columns].iloc[-1]) == [511, 1, 100, 0.01]


def test_services_are_the_benchmarks():
    published = tomllib.loads((ROOT / "schemas" / "nsl-kdd.toml").read_text())["columns"]["service"]
    assert {*services.NAMES, "harvest", "pm_dump"} == set(published["values"])


def test_the_published_records_bear_out_the_definitions(data):
    real = pd.read_csv(data / "nsl-kdd" / "KDDTrain+_20Percent.txt.gz", header=None)
    real = real.rename(columns=dict(enumerate(NAMES)))
    alone = real[real["count"] == 1]
    assert (alone["serror_rate"] == alone["flag"].isin(SYN_ERRORS)).all()
    assert (alone["rerror_rate"] == alone["flag"].isin(REJECTIONS)).all()
    assert set(real.loc[real["count"] == 3, "diff_srv_rate"]) == {0, 0.67, 1}
    assert set(real.loc[real["srv_count"] == 3, "srv_diff_host_rate"]) == {0, 0.67, 1}
    assert (real.loc[real["protocol_type"] != "tcp", "flag"] == "SF").all()
    # One window of 255 holds both groups. Rates are rounded, which can add one or two.
    others = real["dst_host_count"] * (1 - real["dst_host_same_srv_rate"])
    assert (others + real["dst_host_srv_count"]).max() == pytest.approx(255, abs=2)
