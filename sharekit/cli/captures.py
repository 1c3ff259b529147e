"""The commands for captures and flow tables: keygen, anonymize, multiview, views and reveal."""

from pathlib import Path
from typing import Annotated, Any

import typer

import sharekit
from sharekit.cli import capture_summaries as summaries
from sharekit.cli.column_options import with_column_options
from sharekit.cli.console import progress_bars, say
from sharekit.cli.shared_options import Scheduler

Strict = Annotated[
    bool,
    typer.Option(
        "--strict",
        help="Also shift times, renumber ids, sequence numbers and ephemeral ports, and coarsen "
        "TTLs, by which someone who sent packets could find them again.",
    ),
]
Force = Annotated[
    bool,
    typer.Option("--force", help="Replace a capture or report that is not an earlier output."),
]


def register(app: typer.Typer) -> None:
    for command in (keygen, anonymize, multiview, views, reveal):
        app.command(no_args_is_help=True)(command)


def keygen(
    keyfile: Annotated[
        Path, typer.Argument(metavar="KEYFILE", help="A file that is not there yet.")
    ],
) -> None:
    """Make a key for `anonymize`.

    \b
    Example:
      sharekit keygen site.key
    """
    say(summaries.of_keygen(sharekit.keygen(keyfile)))


@with_column_options
def anonymize(
    inputs: Annotated[
        list[str],
        typer.Argument(metavar="INPUT...", help="Captures or flow tables; - for a piped capture."),
    ],
    key: Annotated[Path, typer.Option(metavar="KEYFILE", help="A file from `sharekit keygen`.")],
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A file, a folder for several inputs, or - for a pipe.  [default: NAME.anon.pcap]",
        ),
    ] = None,
    reverse: Annotated[
        bool, typer.Option("--reverse", help="Restore the true addresses of a release.")
    ] = False,
    keep_payload: Annotated[
        bool,
        typer.Option(
            "--keep-payload",
            help="Release IP payloads unchanged, exposing any real addresses, names, passwords and "
            "content in them.",
        ),
    ] = False,
    strict: Strict = False,
    force: Force = False,
    scheduler: Scheduler = None,
    **columns: Any,
) -> None:
    """Replace the addresses in captures or tables, and cut contents.

    IP addresses get Crypto-PAn pseudonyms, which keep subnets together and are the same in every
    file under one key.

    \b
    Examples:
      sharekit anonymize trace.pcap --key site.key -o release.pcap
      sharekit anonymize monday/*.pcap.gz --key site.key -o released
      sharekit anonymize conn.log --key site.key -o release.log
      tcpdump -w - | sharekit anonymize - --key site.key > release.pcap
    """
    with progress_bars() as progress:
        result = sharekit.anonymize(
            inputs,
            output,
            key=key,
            reverse=reverse,
            keep_payload=keep_payload,
            strict=strict,
            force=force,
            scheduler=scheduler,
            progress=progress,
            **columns,
        )
    say(summaries.of_anonymize(result))


@with_column_options
def multiview(
    trace: Annotated[
        list[Path],
        typer.Argument(metavar="TRACE...", help="Captures, or flow tables, to join as one trace."),
    ],
    views: Annotated[int, typer.Option(metavar="N", help="How many views the analyst gets.")] = 20,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="BUNDLE_DIR", help="A new folder.  [default: NAME.bundle]"
        ),
    ] = None,
    secret: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="For you alone.  [default: BUNDLE_DIR.secret.json]"),
    ] = None,
    scheme: Annotated[
        int,
        typer.Option(
            metavar="1|2",
            help="1 shuffles whole groups. 2 shuffles hosts, as the paper does, but traffic "
            "usually shows which of its views is real.",
        ),
    ] = 1,
    prefix: Annotated[
        int,
        typer.Option(
            metavar="BITS",
            help="IPv4 hosts that share this many bits stay together. More bits protect more.",
        ),
    ] = 24,
    prefix6: Annotated[int, typer.Option(metavar="BITS", help="The same for IPv6.")] = 64,
    strict: Strict = False,
    scheduler: Scheduler = None,
    **columns: Any,
) -> None:
    """Make one bundle from which an analyst builds N views.

    Send the bundle and keep the secret. The analyst runs `sharekit views`, and you read the result
    with `sharekit reveal`.

    \b
    Examples:
      sharekit multiview trace.pcap --views 20 -o bundle --secret trace.secret.json
      sharekit multiview monday/*.pcap.gz -o monday.bundle
    """
    with progress_bars() as progress:
        result = sharekit.multiview(
            trace,
            output,
            views=views,
            secret=secret,
            scheme=scheme,
            prefix=prefix,
            prefix6=prefix6,
            strict=strict,
            scheduler=scheduler,
            progress=progress,
            **columns,
        )
    say(summaries.of_multiview(result))


def views(
    bundle: Annotated[Path, typer.Argument(metavar="BUNDLE_DIR", help="The owner's bundle.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="[default: NAME.views or NAME.reports]"),
    ] = None,
    view: Annotated[int | None, typer.Option(metavar="I", help="Only this view.")] = None,
    run: Annotated[
        str | None,
        typer.Option(
            metavar="'COMMAND {}'",
            help="Run this on each view in turn, with {} for the view's file, and keep its "
            "standard output in place of the view. No shell is involved.",
        ),
    ] = None,
    force: Force = False,
    scheduler: Scheduler = None,
) -> None:
    """Write a bundle's views, or analyse each in turn.

    \b
    Examples:
      sharekit views bundle -o views
      sharekit views bundle -o reports --run 'tshark -nr {} -qz conv,ip'
    """
    with progress_bars() as progress:
        result = sharekit.views(
            bundle, output, view=view, run=run, force=force, scheduler=scheduler, progress=progress
        )
    say(summaries.of_views(result))


def reveal(
    secret: Annotated[Path, typer.Argument(metavar="SECRET", help="From `sharekit multiview`.")],
    results: Annotated[Path, typer.Argument(metavar="DIR", help="The analyst's folder.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="OUT", help="A file, or -.  [default: NAME.revealed.txt]"
        ),
    ] = None,
    force: Force = False,
) -> None:
    """Read the real view's report with the true addresses.

    \b
    Example:
      sharekit reveal trace.secret.json reports -o result.txt
    """
    with progress_bars() as progress:
        result = sharekit.reveal(secret, results, output, force=force, progress=progress)
    say(summaries.of_reveal(result))
