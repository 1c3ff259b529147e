"""`evaluate`: whether a release is useful, and whether it leaks."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sharekit.errors import InputError, OutputError, UsageError
from sharekit.evaluate.report import Evaluation
from sharekit.files import atomic_write, check_outputs
from sharekit.progress import Progress, silent
from sharekit.workflows.evaluate_capture import evaluate_capture, is_capture_release

if TYPE_CHECKING:
    import pandas as pd


def evaluate(
    real: "str | Path | pd.DataFrame | Sequence[str | Path]",
    release: "str | Path | pd.DataFrame",
    *,
    holdout: "str | Path | pd.DataFrame | None" = None,
    label: str | None = None,
    schema: str | Path | None = None,
    header: bool | None = None,
    series: str | None = None,
    anonymized: bool = False,
    output: str | Path | None = None,
    json_output: str | Path | None = None,
    min_accuracy: float | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Compare a synthetic table, an anonymized capture or a bundle with the real data.

    `holdout` is real rows that were set aside at random before synthesis; the attacks need it.
    For a release made from several files, `real` lists them as `synth` or `multiview` got them.
    A table that `anonymize` made needs `anonymized`, or it fails as a copy of the real rows.
    `series` names the column that groups rows into series, if the release's statement does not.
    `output` takes the HTML page and `json_output` the figures, both for the owner's eyes only.
    `epsilon` and `delta` are what a release claims that has no privacy statement beside it.
    """
    if min_accuracy is not None and not 0 <= min_accuracy <= 1:
        raise UsageError(f"--min-accuracy is a share from 0 to 1, such as 0.95, not {min_accuracy}")
    if delta is not None and epsilon is None:
        raise UsageError("--delta needs --epsilon")
    page, figures = (None if path is None else Path(path) for path in (output, json_output))
    others: list[Path] = []
    if isinstance(real, Sequence) and not isinstance(real, str):
        if not real:
            raise UsageError("no real data is given; name its file")
        real, *others = map(Path, real)
    pair = (real, release)
    inputs = [Path(p) for p in (*pair, *others, holdout, schema) if isinstance(p, str | Path)]
    check_report_outputs(page, figures, inputs=[*inputs, *map(_statement_of, inputs)])

    captures = [Path(p) for p in pair if isinstance(p, str | Path) and is_capture_release(Path(p))]
    if others and captures and not (isinstance(release, str | Path) and Path(release).is_dir()):
        raise UsageError("give one real capture, or the several that a bundle was made from")
    is_claimed = epsilon is not None or any(_statement_of(path).is_file() for path in captures[1:])
    if len(captures) == 2 and is_claimed and not anonymized:
        from sharekit.workflows.evaluate_series import evaluate_flows, for_whole_series
        from sharekit.workflows.evaluate_table import read_claim

        if any(option is not None for option in (label, schema, header, series)):
            raise UsageError("a capture has no columns; leave out the options that name them")
        if holdout is not None:
            if not (isinstance(holdout, str | Path) and is_capture_release(Path(holdout))):
                raise InputError("the holdout is no capture; give other flows of the real traffic")
            captures.append(Path(holdout))
        claim = read_claim(release, epsilon, delta)
        if claim and epsilon is not None:
            claim = for_whole_series(claim, None)
        found = evaluate_flows(captures, claim=claim, min_accuracy=min_accuracy, progress=progress)
        return write_reports(found, page, figures)

    if anonymized or captures:
        if not (isinstance(real, str | Path) and isinstance(release, str | Path)):
            raise UsageError("captures and anonymized tables are evaluated as files; give paths")
        if any(option is not None for option in (holdout, series, min_accuracy, epsilon)):
            raise UsageError(
                "--holdout, --series, --min-accuracy and --epsilon are for synthetic captures and "
                "synthetic tables only"
            )
        found = _evaluate_anonymized(
            [Path(real), *others], Path(release), schema, label, header, progress
        )
        return write_reports(found, page, figures)

    from sharekit.workflows.evaluate_table import evaluate_table, read_claim, read_frames

    claim = read_claim(release, epsilon, delta)
    tables = [inputs[0], *others] if others else real
    frames = read_frames(
        tables, release, holdout, schema=schema, label=label, header=header, progress=progress
    )
    if series is None and claim and claim.series:
        series = claim.series.column
    judge = evaluate_table
    if series is not None:
        from sharekit.workflows.evaluate_series import evaluate_series, for_whole_series

        if claim and epsilon is not None:
            claim = for_whole_series(claim, series)
        judge = partial(evaluate_series, series=series)
    found = judge(frames, claim=claim, min_accuracy=min_accuracy, progress=progress)
    return write_reports(found, page, figures)


def _evaluate_anonymized(
    originals: list[Path],
    release: Path,
    schema: str | Path | None,
    label: str | None,
    header: bool | None,
    progress: Progress,
) -> Evaluation:
    real = originals[0]
    for path in (*originals, release):
        if not path.exists():
            raise InputError(f"{path} does not exist; give the real data, and then the release")
    if is_capture_release(real) and is_capture_release(release):
        return evaluate_capture(originals, release, progress=progress)
    if is_capture_release(real) or (is_capture_release(release) and not release.is_dir()):
        table = release if is_capture_release(real) else real
        raise InputError(f"{table} is no capture; compare a capture with a capture or a bundle")

    from sharekit.workflows.evaluate_anonymized_table import evaluate_anonymized_table

    return evaluate_anonymized_table(
        originals, release, schema=schema, label=label, header=header, progress=progress
    )


def check_report_outputs(page: Path | None, figures: Path | None, *, inputs: list[Path]) -> None:
    # A slip such as `-o release.csv` would put real figures in a file that looks shareable.
    if page is not None and page.suffix.lower() not in (".html", ".htm"):
        raise OutputError(f"the report {page} is a web page; give it a name that ends in .html")
    if figures is not None and figures.name.lower().endswith(".privacy.json"):
        raise OutputError(f"{figures} is named like a privacy statement; choose another name")
    check_outputs([path for path in (page, figures) if path is not None], inputs=inputs)


def write_reports(evaluation: Evaluation, page: Path | None, figures: Path | None) -> Evaluation:
    with ExitStack() as stack:
        if page is not None:
            from sharekit.evaluate.page import render_page

            stack.enter_context(atomic_write(page, owner_only=True)).write(render_page(evaluation))
        if figures is not None:
            text = json.dumps(evaluation.as_json(), indent=2, allow_nan=False)
            stack.enter_context(atomic_write(figures, owner_only=True)).write(f"{text}\n".encode())
    return replace(evaluation, files=tuple(path for path in (page, figures) if path is not None))


def _statement_of(release: Path) -> Path:
    return Path(f"{release}.privacy.json")
