"""An analyst looks for scanners in a bundle, without learning any true address.

    python analyse_bundle.py [BUNDLE] [--source COL --destination COL]

Writes the folder `scanners`, which goes back to the owner. With no bundle, it also plays the owner
of the shipped capture: before, to make one, and afterwards, to reveal the result.
"""

import argparse
import sys
from pathlib import Path

import sharekit

EXAMPLE = Path(__file__).with_name("office.pcap")


def count_peers(view, source, destination):
    """How many hosts each host called. Any analysis will do that needs no true address."""
    flows = sharekit.flows(view) if view.suffix == ".pcap" else sharekit.read_table(view)
    if not {source, destination} <= set(flows.table):
        sys.exit(f"error: give --source and --destination from {', '.join(flows.table)}")
    peers = flows.table.groupby(source, observed=True)[destination].nunique()
    return peers.rename("peers").sort_values(ascending=False)


def analyse(bundle, source, destination):
    """The real view could be any of them, so all are treated alike."""
    written = sharekit.views(bundle, output="scanners")
    for view in written.files:
        report = view.with_name(view.stem.replace("view", "report") + ".csv")
        count_peers(view, source, destination).to_csv(report)
        view.unlink()
    print(f"Send the owner the folder {written.folder}: {written.views} reports and a receipt.")
    return written.folder


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bundle", nargs="?", help="the folder that the owner sent")
    parser.add_argument("--source", default="src_addr", help="its column, in a bundle of tables")
    parser.add_argument("--destination", default="dst_addr", help="likewise")
    options = parser.parse_args()
    if options.bundle:
        analyse(options.bundle, options.source, options.destination)
        return

    bundle, secret = Path("office.bundle"), Path("office.secret.json")
    if not bundle.exists():
        sharekit.multiview(EXAMPLE, output=bundle, secret=secret, views=5)
    reports = analyse(bundle, options.source, options.destination)
    revealed = sharekit.reveal(secret, reports, output="scanners.csv")
    print(f"The owner reveals {revealed.output}, with the true addresses:")
    print(*revealed.output.read_text(encoding="utf-8").splitlines()[:4], sep="\n")


if __name__ == "__main__":
    try:
        main()
    except sharekit.SharekitError as error:
        sys.exit(f"error: {error}")
