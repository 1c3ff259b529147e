"""The results as the Markdown of docs/performance.md."""

from collections.abc import Iterator, Mapping, Sequence

from benchmarks.jobs import Feature
from benchmarks.measure import COMMAND, LIBRARY
from benchmarks.results import Outcome, Results

_HEADINGS = ("Job", "Input", "Wall s", "CPU s", "MB", "Call s", "Imports s", "Call MB", "Peer")


def markdown(groups: Mapping[str, Sequence[Feature]], results: Results) -> str:
    parts = [f"Measured on: {results.machine}."]
    for title, features in groups.items():
        if rows := [row for feature in features for row in _rows(feature, results)]:
            notes = "\n".join(note for feature in features for note in _notes(feature, results))
            parts += [f"### {title}", table(_HEADINGS, rows), notes]
    return "\n\n".join(filter(None, parts))


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(row)} |".replace("  ", " ") for row in (headings, *rows))
    return "\n".join([head, "|---" * len(headings) + "|", *body])


def number(value: float) -> str:
    """Two significant digits, or the whole number: runs differ by more than that."""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def _rows(feature: Feature, results: Results) -> Iterator[list[str]]:
    sizes = results.of(feature.name)
    for place, (size, ways) in enumerate(sizes.items()):
        usual = sizes.get("usual", {}) if size == "ten-times" else {}
        command, library = ways.get(COMMAND, {}), ways.get(LIBRARY, {})
        memory = _grown("peak_mb", command, usual.get(COMMAND, {}))
        if "worker_peak_mb" in command:
            memory += f"; worker {_grown('worker_peak_mb', command, usual.get(COMMAND, {}))}"
        peers = {name: found for name, found in ways.items() if name not in (COMMAND, LIBRARY)}
        yield [
            "" if place else feature.title,
            f"{feature.count(size):,} {feature.unit}" if feature.unit else "",
            _problem(command) or _grown("wall_s", command, usual.get(COMMAND, {})),
            _grown("cpu_s", command, {}),
            memory,
            _problem(library) or _grown("wall_s", library, usual.get(LIBRARY, {})),
            _grown("imports_s", library, {}),
            _grown("peak_mb", library, {}),
            "; ".join(_beside(name, found, command) for name, found in peers.items()),
        ]


def _grown(name: str, found: Outcome, usual: Outcome) -> str:
    if name not in found:
        return ""
    return number(found[name]) + (f" (×{found[name] / usual[name]:.1f})" if name in usual else "")


def _beside(name: str, theirs: Outcome, ours: Outcome) -> str:
    if problem := _problem(theirs):
        return f"{name} {problem}"
    ratio = f": **{number(theirs['wall_s'] / ours['wall_s'])}×**" if "wall_s" in ours else ""
    return f"{name} {number(theirs['wall_s'])} s, {number(theirs['peak_mb'])} MB{ratio}"


def _problem(found: Outcome) -> str:
    return next((word for word in ("failed", "skipped") if word in found), "")


def _notes(feature: Feature, results: Results) -> list[str]:
    cases: dict[str, list[str]] = {}
    for size, ways in results.of(feature.name).items():
        for way, found in ways.items():
            if problem := _problem(found):
                cases.setdefault(f"{way} {problem}: {found[problem]}", []).append(size)
    return [f"- {feature.title} ({', '.join(sizes)}), {text}" for text, sizes in cases.items()]
