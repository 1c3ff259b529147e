"""Time every feature, as a command and as a library call, and print the tables as Markdown."""

import argparse
import os
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path

from benchmarks import meter
from benchmarks.features import GROUPS
from benchmarks.inputs.store import Store
from benchmarks.jobs import SIZES, FailedError, Feature, Program, SkippedError
from benchmarks.measure import ENOUGH_S, Bench
from benchmarks.report import markdown
from benchmarks.results import Results

NAMES = [feature.name for features in GROUPS.values() for feature in features]
STEPS = "dp-sgd"


def parse(words: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, epilog=f"Features: {' '.join(NAMES)} {STEPS}"
    )
    add, data = parser.add_argument, os.environ.get("SHAREKIT_DATA")
    add("--only", nargs="+", default=["*"], metavar="FEATURE", help="names, or such as 'synth-*'")
    add("--sizes", nargs="*", default=SIZES[:3], choices=SIZES, help="default: all but largest")
    add("--library", nargs="*", default=SIZES, choices=SIZES, help="sizes for the library call")
    add("--repeats", type=int, default=3, help=f"at most, and only until {ENOUGH_S} s have passed")
    add("--data", type=Path, default=data, metavar="DIR", help="default: $SHAREKIT_DATA")
    add("--scratch", type=Path, metavar="DIR", help="keep the generated inputs here for reuse")
    add("--json", type=Path, metavar="FILE", help="keep the figures here, and resume from them")
    add("--again", action="store_true", help="also measure what FILE already has")
    add("--slow-peers", action="store_true", help="add MST and tensorflow-privacy")
    options = parser.parse_args(words)
    for pattern in options.only:
        if not any(fnmatch(name, pattern) for name in (*NAMES, STEPS)):
            parser.error(f"no feature is called {pattern}; --help lists them")
    return options


def measure(
    bench: Bench, features: list[Feature], results: Results, options: argparse.Namespace
) -> int:
    """A size at a time, so that a stopped run has covered every feature. Gives the failures."""
    failures = 0
    for size in sorted(options.sizes, key=SIZES.index):
        for feature in features:
            for way, figures_of in bench.ways(feature, size):
                if results.has(feature.name, size, way) and not options.again:
                    continue
                try:
                    outcome = figures_of()
                    said = ", ".join(f"{name} {round(v, 2):g}" for name, v in outcome.items())
                except SkippedError as error:
                    if results.has(feature.name, size, way):
                        continue
                    outcome, said = {"skipped": str(error)}, f"skipped: {error}"
                except FailedError as error:
                    outcome, said = {"failed": str(error)}, f"FAILED: {error}"
                    failures += 1
                results.put(feature.name, size, way, outcome)
                print(f"{feature.name}, {size}, {way}: {said}", file=sys.stderr)
    return failures


def print_steps(folder: Path) -> int:
    """In a process of their own, which keeps to one thread. Gives the failures."""
    print("\n### One DP-SGD step\n", flush=True)
    try:
        print(meter.run(Program([sys.executable, "-m", "benchmarks.dpsgd"]), folder)[1])
    except (FailedError, SkippedError) as error:
        print(f"Failed: {error}")
        return 1
    return 0


def main(words: list[str] | None = None) -> int:
    options = parse(words)

    def is_chosen(name: str) -> bool:
        return any(fnmatch(name, pattern) for pattern in options.only)

    groups = {title: [f for f in group if is_chosen(f.name)] for title, group in GROUPS.items()}
    features = [feature for group in groups.values() for feature in group]
    results = Results(options.json)
    with tempfile.TemporaryDirectory() as temporary:
        store = Store(options.scratch or Path(temporary), options.data)
        bench = Bench(store, options.repeats, options.library, options.slow_peers)
        try:
            failures = measure(bench, features, results, options)
        except KeyboardInterrupt:
            return 130
        finally:
            print(markdown(groups, results))
        if STEPS in options.only or (options.slow_peers and is_chosen(STEPS)):
            failures += print_steps(Path(temporary))
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
