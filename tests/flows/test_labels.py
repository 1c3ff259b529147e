"""Labels from a file of addresses and times."""

from ipaddress import ip_address, ip_network

import numpy as np
import pandas as pd
import pytest

import sharekit
from tests.flows.packets import EPOCH, capture, tcp, udp

TIMED = [
    (0, tcp("S")),
    (50, tcp("A")),
    (60, udp(hosts=("10.0.1.5", "10.0.0.9"))),
    (70, udp(hosts=("2001:db8:f::1", "fe80::9"))),
]
N = "normal"


@pytest.fixture
def label(tmp_path):
    def run(text, **options):
        (tmp_path / "labels.csv").write_text(text, encoding="utf-8")
        trace = capture(tmp_path / "in.pcap", TIMED)
        return sharekit.flows(trace, labels=tmp_path / "labels.csv", **options)

    return run


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("address,label\n10.0.0.9,a\n", ["a", "a", N]),
        ("label,src_addr\n# old,10.0.0.9\na,10.0.0.9\nThe end\n", ["a", N, N]),
        ("src_addr,label\n10.0.0.9,a\n", ["a", N, N]),
        ("src_addr,label\n0.0.0.0/0,a\n", ["a", "a", N]),
        ("dst_addr,label\nfe80::/10,a\n::/0,b\n", [N, N, "a"]),
        ("address,protocol,label\n10.0.0.0/8,UDP,a\n*,6,b\n,,c\n", ["b", "a", "c"]),
        ("Attack;Source IP;Port;Notes\r\nDoS Hulk;10.0.1.5;53;x\r\n\r\n", [N, "DoS Hulk", N]),
        (f"label,start,end\n1,{EPOCH + 40},{EPOCH + 60}\n", ["1", "1", N]),
        ("label,start\na,2023-11-14T23:14:20+01:00\n", [N, "a", "a"]),
        ("label,start,end\na,14/11/2023 22:13,14/11/2023 22:14\n", ["a", N, N]),
        ("label,start,end\na,*,11/13/2023 10:00\nb,11/12/2023 10:00,*\n", ["b", "b", "b"]),
        ("label,start,end\na,,2023-11-13\nb,2023-11-14,2023-11-14\n", ["b", "b", "b"]),
    ],
)
def test_what_matches(label, text, expected):
    assert list(label(text).table["label"]) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("address,label\n10.0.0.256,a\n", "row 1, address is '10.0.0.256'"),
        ("address,victim,label\n10.0.0.9,10.0.0.1,a\n", "'victim' is not understood"),
        ("address,start\n10.0.0.9,5\n", "needs a label column"),
        ("address,label\n10.0.0.9,\n", "label is empty"),
        ("port,label\n70000,a\n", "dst_port is '70000'"),
        ("start,label\n09:30,a\n", "start is '09:30'"),
        ("start,label\n45244.93,a\n", "start is '45244.93'"),
        ("start,label\n20231114,a\n", "start is '20231114'"),
        ("end,label\n20231114221400,a\n", "end is '20231114221400'"),
        ("label,address,dst_port\na,10.0.0.9,80\nb,10.0.1.5\n", "'b,10.0.1.5' lacks cells"),
        ("start,label\n", "no rows"),
        ("start,label\nsoon,a\n", "start is 'soon'"),
        ("start,label\n03/07/2017 09:30,a\n", "day or the month"),
        ("start,end,label\n2024-01-02,2023-01-01,a\n", "end is before start"),
    ],
)
def test_unclear_labels_are_refused(label, text, cause):
    with pytest.raises(sharekit.InputError, match=f"labels.csv.*{cause}"):
        label(text)


def test_labels_stay_text_and_unused_rows_are_reported(label, tmp_path):
    text = 'src_addr,label\n10.0.0.9,"=cmd(a,""b"")+1"\n10.9.9.9,never\n'
    result = label(text, output=tmp_path / "out.csv", default_label="bénin")
    assert list(result.table["label"]) == ['\'=cmd(a,"b")+1', "bénin", "bénin"]
    assert list(result.labels.values()) == [2, 1, 0]
    assert "first row 2" in result.notes[0]


def test_many_rules_agree_with_a_naive_loop(simulated):
    table, random = sharekit.flows(simulated[1]).table, np.random.default_rng(0)
    picked = table.sample(40, random_state=0)
    rules = pd.DataFrame(
        {
            "address": [f"{a}/{random.choice([24, 30, 32])}" for a in picked["dst_addr"]],
            "start": picked["start"].round() - 5,
            "end": picked["start"].round() + 5,
            "label": [f"rule {n}" for n in range(40)],
        }
    )
    parsed = [(ip_network(r.address, strict=False), r) for r in rules.itertuples()]

    def naive(flow):
        ends = ip_address(flow.src_addr), ip_address(flow.dst_addr)
        for network, rule in parsed:
            overlaps = flow.start <= rule.end and flow.start + flow.duration >= rule.start
            if overlaps and (ends[0] in network or ends[1] in network):
                return rule.label
        return N

    found = sharekit.flows(simulated[1], labels=rules).table["label"]
    assert list(found) == [*map(naive, table.itertuples())]
    assert found.nunique() > 10
