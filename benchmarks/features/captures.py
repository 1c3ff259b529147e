"""`keygen`, `anonymize`, the multi-view exchange, and `flows`."""

import shlex
import sys

from benchmarks.inputs.captures import header_trace, mixed_traffic
from benchmarks.inputs.store import kept, prepare
from benchmarks.inputs.tables import conn_log
from benchmarks.jobs import SIZES, Feature, Job, Peer, Program, job

KEY = "a benchmark key of 32 characters"
VIEWS = 20
TRACE_SIZES = {"unit": "packets", "small": 1_000, "usual": 1_000_000}
TRAFFIC_SIZES = {"unit": "flows", "small": 1_000, "usual": 40_000}
FLOW_SIZES = {"unit": "flows", "small": 1_000, "usual": 84_000}  # Two million packets.
# The views take twenty times the room of their capture.
VIEW_SIZES = {"unit": "flows", "small": 400, "usual": 4_000}
LOG_SIZES = {"unit": "rows", "small": 1_000, "usual": 100_000}
MOST_PACKETS, _MOST_ADDRESSES = 20_000_000, 100_000


def trace(store, packets):
    return header_trace(store, packets, min(packets // 10, _MOST_ADDRESSES))


@kept()
def key(path, _):
    path.touch(0o600)
    path.write_text(KEY.encode().hex())


def anonymize(store, inputs, output="out.pcap", **options):
    return job("anonymize", inputs, key=key(store), output=output, **options)


def multiview(inputs):
    return job("multiview", inputs, views=VIEWS, secret="secret.json", output="bundle")


@kept()
def bundled(folder, store, flows):
    prepare(folder, multiview(mixed_traffic(store, flows)))


@kept()
def analysed(folder, store, flows):
    """Each view's report is its table of flows."""
    prepare(
        folder,
        views(store, flows, run=f"{shlex.quote(sys.executable)} -m sharekit flows {{}} -o -"),
    )


def views(store, flows, **options):
    return job("views", bundled(store, flows) / "bundle", output="out", **options)


def run_views(store, flows):
    """With an analysis that costs next to nothing."""
    return views(store, flows, run="cksum {}")


def _reveal(store, flows):
    secret, reports = bundled(store, flows) / "secret.json", analysed(store, flows) / "out"
    return job("reveal", secret, reports, output="out.txt")


def _flows(capture, output="out.csv", **options):
    return lambda store, count: job("flows", capture(store, count), output=output, **options)


def _traceanon(capture, name="traceanon", runs=1):
    def program(store, count):
        files = f"pcapfile:{capture(store, count)}", "pcapfile:out.pcap"
        return Program(["traceanon", "-s", "-d", "-c", KEY, *files], "out.pcap")

    return Peer(name, program, runs=runs)


def _nfpcapd(capture, sizes=SIZES):
    def program(store, count):
        return Program(["nfpcapd", "-r", capture(store, count), "-w", "."], ".")

    return Peer("nfpcapd", program, sizes)


def _tshark(store, flows):
    conversations = ["-z", "conv,tcp", "-z", "conv,udp"]
    return Program(["tshark", "-qnr", mixed_traffic(store, flows), *conversations])


FEATURES = [
    Feature("keygen", "`keygen`", lambda *_: Job("keygen", ["site.key"], output="site.key")),
    Feature(
        "anonymize",
        "`anonymize`, capture",
        lambda store, packets: anonymize(store, trace(store, packets)),
        **TRACE_SIZES,
        largest=MOST_PACKETS,
        peers=[_traceanon(trace)],
    ),
    Feature(
        "anonymize-strict",
        "`anonymize --strict`",
        lambda store, packets: anonymize(store, trace(store, packets), strict=True),
        **TRACE_SIZES,
        peers=[_traceanon(trace)],
    ),
    Feature(
        "anonymize-table",
        "`anonymize`, Zeek log",
        lambda store, rows: anonymize(store, conn_log(store, rows), "out.csv"),
        **LOG_SIZES,
    ),
    Feature(
        "multiview",
        "`multiview`, capture",
        lambda store, packets: multiview(trace(store, packets)),
        **TRACE_SIZES,
        largest=MOST_PACKETS,
        peers=[_traceanon(trace)],
    ),
    Feature(
        "multiview-hosts",
        "`multiview`, 2 packets an address",
        lambda store, addresses: multiview(header_trace(store, 2 * addresses, addresses)),
        "addresses",
        small=None,
        usual=100_000,
    ),
    Feature(
        "multiview-table",
        "`multiview`, Zeek log",
        lambda store, rows: multiview(conn_log(store, rows)),
        **LOG_SIZES,
    ),
    Feature(
        "views",
        f"`views`, all {VIEWS}",
        views,
        **VIEW_SIZES,
        peers=[_traceanon(mixed_traffic, f"{VIEWS} × traceanon", VIEWS)],
    ),
    Feature("views-run", "`views --run cksum`", run_views, **VIEW_SIZES),
    Feature("reveal", f"`reveal`, {VIEWS} flow tables", _reveal, **VIEW_SIZES),
    Feature(
        "flows",
        "`flows`",
        _flows(mixed_traffic),
        **FLOW_SIZES,
        peers=[_nfpcapd(mixed_traffic), Peer("tshark", _tshark, SIZES[:1])],
    ),
    Feature(
        "flows-kdd",
        "`flows --features kdd`, to Parquet",
        _flows(mixed_traffic, "out.parquet", features="kdd"),
        **FLOW_SIZES,
        peers=[_nfpcapd(mixed_traffic)],
    ),
    Feature(
        "flows-flood",
        "`flows`, a new flow in each packet",
        _flows(trace),
        "packets",
        small=None,
        usual=100_000,
        peers=[_nfpcapd(trace)],
    ),
]
