"""`synth trace.pcap`, on simulated traffic, with tshark as the judge."""

import io
import ipaddress
import shutil
import subprocess

import pandas as pd
import pytest

import sharekit
from sharekit.errors import InputError, UsageError
from sharekit.ingest.traffic.series import read_series
from tests.kdd import ROOT

FIELDS = ["_ws.malformed", "ip.checksum.status", "tcp.stream", "tcp.flags", "tcp.seq", "tcp.ack"]
POOLS = [ipaddress.ip_network(pool) for pool in ("198.18.0.0/15", "2001:db8::/32")]


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_tshark_finds_whole_packets_and_valid_handshakes(capture):
    command = ["tshark", "-r", capture[1].files[0], "-o", "ip.check_checksum:TRUE", "-T", "fields"]
    command += [part for field in FIELDS for part in ("-e", field)]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    packets = pd.read_csv(io.StringIO(text), sep="\t", names=FIELDS, skip_blank_lines=False)
    assert len(packets) == capture[1].rows
    assert packets["_ws.malformed"].isna().all()
    assert set(packets["ip.checksum.status"].dropna()) == {1}

    tcp = packets.dropna(subset="tcp.stream")
    kinds = tcp["tcp.flags"].map(lambda flags: int(flags, 16) & 0x16)
    # SYN, SYN-ACK and ACK, each with the relative numbers that the handshake needs.
    letters = {(0x02, 0, 0): "S", (0x12, 0, 1): "A", (0x10, 1, 1): "K"}
    steps = zip(kinds, tcp["tcp.seq"], tcp["tcp.ack"], strict=True)
    spelled = pd.Series(["R" if s[0] & 4 else letters.get(s, "?") for s in steps], tcp.index)
    flows = spelled.groupby(tcp["tcp.stream"]).sum()
    flows = flows[flows.str.startswith("S")]
    completed = flows.str.match("S+A[SA]*K")
    assert (completed | flows.str.fullmatch("[SAR]+")).mean() >= 0.99
    # The simulator's scans and floods, a fifth of its TCP flows, complete no handshake.
    assert completed.mean() == pytest.approx(0.79, abs=0.05)


def test_flows_reads_it_back_with_invented_addresses(capture):
    release = capture[1]
    flows = sharekit.flows(release.files[0]).table
    assert (flows["src_packets"] + flows["dst_packets"]).sum() == release.rows
    assert len(flows) == pytest.approx(release.statement["data"]["series"]["count"], rel=0.05)
    addresses = map(ipaddress.ip_address, {*flows["src_addr"], *flows["dst_addr"]})
    assert all(any(address in pool for pool in POOLS) for address in addresses)
    services = (flows["protocol"] + flows["dst_port"].astype(str)).value_counts(normalize=True)
    assert services[["tcp443", "udp53"]].tolist() == pytest.approx([0.283, 0.27], abs=0.03)


def test_a_saved_model_gives_a_table_of_one_services_packets(capture, tmp_path):
    options = {"rows": 500, "where": {"service": "udp/53"}, "seed": 1}
    release = sharekit.sample(capture[1].files[2], output=tmp_path / "dns.csv", **options)
    packets = pd.read_csv(tmp_path / "dns.csv")
    assert len(packets) == 500
    assert set(packets["protocol"]) == {"udp"}
    assert (packets[["src_port", "dst_port"]] == 53).any(axis=1).all()
    pd.testing.assert_frame_equal(packets, release.table, check_dtype=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"output": "out.arff"}, "use .pcap"), ({"series": "flow"}, "its 5-tuples")],
)
def test_a_tables_options_are_refused(capture, options, message):
    with pytest.raises(UsageError, match=message):
        sharekit.synth(capture[0], epsilon=1, **options)


@pytest.mark.parametrize("limit", ["MAX_PACKETS", "MAX_FLOWS"])
def test_more_than_fits_in_memory_is_refused(monkeypatch, limit):
    office = ROOT / "examples" / "office.pcap"
    flows = read_series(office, 2)
    most = len(flows) if limit == "MAX_FLOWS" else len(flows.sizes)
    monkeypatch.setattr(f"sharekit.ingest.traffic.series.{limit}", most)
    assert len(read_series(office, 2)) == len(flows)
    monkeypatch.setattr(f"sharekit.ingest.traffic.series.{limit}", most - 1)
    with pytest.raises(InputError, match=r"office\.pcap: it passes the limit"):
        sharekit.synth(office, epsilon=1, max_length=2)


def test_the_owner_is_told_of_packets_that_are_left_out(tmp_path):
    cut = tmp_path / "cut.pcap"
    cut.write_bytes((ROOT / "examples" / "office.pcap").read_bytes()[:-3])
    notes = []
    read_series(cut, 8, tell_owner=notes.append)
    assert "with no 5-tuple were left out" in notes[0]
    assert "ends in mid-packet" in notes[1]
