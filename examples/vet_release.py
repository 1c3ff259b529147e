"""The data's owner makes a synthetic table, and tests it before it leaves.

    python vet_release.py [TABLE] [--epsilon 6.7] [--unit COL] [--label COL]

Writes release.csv, its statement and release.model, which may be shared, and vetting.html, which
may not. Exits with 1 unless every check ran and passed.
"""

import argparse
import sys
from pathlib import Path

import sharekit

EXAMPLE = Path(__file__).with_name("nsl-kdd-synthetic.csv.gz")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", nargs="?", default=EXAMPLE, help="default: the shipped example")
    parser.add_argument("--epsilon", type=float, default=6.7, help="smaller is more private")
    parser.add_argument("--unit", help="protect all rows with one value of this column")
    parser.add_argument("--label", help="the label's heading, if it is unusual")
    options = parser.parse_args()

    # With a report, a fifth of the data is held out, as the control that the attacks need.
    release = sharekit.synth(
        options.table,
        epsilon=options.epsilon,
        unit=options.unit,
        label=options.label,
        output="release.csv",
        save_model="release.model",
        report="vetting.html",
    )
    print(release.statement["summary"])

    print("\nFor your eyes only, as is vetting.html:")
    evaluation, total = release.evaluation, release.running_total
    for check in evaluation.checks:
        print(f"- {check.status.upper()}: {check.question} {check.finding}")
    # The notes list all text that was learned from the rows. Look for names in it.
    for sentence in (*evaluation.highlights, *release.owner_notes):
        print(f"- {sentence}")
    print(f"- Spent on this data in {total.runs} run(s): epsilon = {total.epsilon:.2f}")

    print(f"\n{evaluation.headline}")
    if evaluation.verdict != "pass":
        sys.exit("Find the cause first: trying until a release passes spends epsilon each time.")
    print("You may share", ", ".join(map(str, release.files)))


if __name__ == "__main__":
    try:
        main()
    except sharekit.SharekitError as error:
        sys.exit(f"error: {error}")
