"""`sharekit flows`."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import sharekit
from sharekit.cli.console import progress_bars, say
from sharekit.cli.shared_options import Scheduler, offering

if TYPE_CHECKING:
    from sharekit.workflows.flows import FlowsResult

_LABELS_SHOWN = 10


def register(app: typer.Typer) -> None:
    app.command(no_args_is_help=True)(flows)


def flows(
    traces: Annotated[
        list[str],
        typer.Argument(metavar="TRACE...", help="pcap or pcapng, plain or gzipped; - for a pipe."),
    ],
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A .csv, .csv.gz or .parquet file, or - for a pipe.  [default: NAME.flows.csv]",
        ),
    ] = None,
    features: Annotated[
        str,
        typer.Option(
            metavar="standard|kdd",
            autocompletion=offering("standard", "kdd"),
            help="kdd gives the 28 features of NSL-KDD that headers can.",
        ),
    ] = "standard",
    labels: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A table with a label column, and any of address, src_addr, dst_addr, src_port, "
            "dst_port, protocol, start and end.",
        ),
    ] = None,
    default_label: Annotated[
        str, typer.Option(metavar="LABEL", help="For flows that no row of --labels matches.")
    ] = "normal",
    idle_timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="Silence that ends a flow; inf for never.")
    ] = 120,
    active_timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="A longer flow goes on in a new row.")
    ] = 1800,
    outer: Annotated[
        bool, typer.Option("--outer", help="Count tunnels, not the traffic inside them.")
    ] = False,
    kdd_window: Annotated[
        int, typer.Option(metavar="N", help="Connections behind KDD's dst_host features.")
    ] = 100,
    scheduler: Scheduler = None,
) -> None:
    """Turn captures into a table of bidirectional flows.

    Several files are read as one stream, in the order of their times. The table holds real
    addresses: pass it to `synth` or `anonymize` before you share it.

    \b
    Examples:
      sharekit flows trace.pcap -o flows.csv
      sharekit flows monday/*.pcap.gz --features kdd --labels attacks.csv -o monday.parquet
    """
    # No matrix is multiplied here, and OpenBLAS's idle threads would spin on our core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with progress_bars() as progress:
        result = sharekit.flows(
            traces,
            output or _name_after(traces[0]),
            features=features,
            labels=labels,
            default_label=default_label,
            idle_timeout=idle_timeout,
            active_timeout=active_timeout,
            outer=outer,
            kdd_window=kdd_window,
            scheduler=scheduler,
            progress=progress,
        )
    say(_summary(result, is_kdd=features.lower() == "kdd"))


def _name_after(trace: str) -> str:
    stem = re.sub(r"(?i)(\.(pcapng|pcap|cap|dmp))?(\.gz)?$", "", Path(trace).name, count=1)
    return trace if trace == "-" else f"{stem}.flows.csv"


def _summary(result: "FlowsResult", *, is_kdd: bool) -> str:
    place = "standard output" if str(result.output) == "-" else result.output
    lines = [f"Wrote {result.flows:,} flows of {result.packets_in_flows:,} packets to {place}."]
    if result.labels:
        counts = [f"{name} {count:,}" for name, count in result.labels.items()]
        more = ", ..." if len(counts) > _LABELS_SHOWN else "."
        lines.append(f"Labels: {', '.join(counts[:_LABELS_SHOWN])}{more}")
    lines += result.notes
    if is_kdd:
        lines.append(
            "The count and rate columns look across flows, so one flow affects many rows. "
            "`synth` protects one row."
        )
    lines.append("The table holds the capture's addresses and times, and is as sensitive as it.")
    return "\n".join(lines)
