"""From the owner's options to the terms."""

import secrets
from datetime import datetime, timedelta

from pydantic import ValidationError

from sharekit.errors import UsageError
from sharekit.outsource.messages import MAX_ROUNDS, Terms
from sharekit.outsource.schedule import read_duration, read_time
from sharekit.outsource.series import Declared, SeriesList, read_series

DEFAULT_ROUNDS = 30


def declare(
    series: Declared,
    *,
    start: str | int | datetime,
    window: str | int | timedelta,
    windows: int,
    max_count: int,
    epsilon: float,
    cap_ratio: int,
    rounds: int | None,
    budget: float | None = None,
    hide_names: bool = False,
) -> tuple[Terms, SeriesList]:
    if rounds is not None and budget is not None:
        raise UsageError("--rounds and --budget both set the budget; give one of them")
    listed, classes = read_series(series)
    numbered = [f"series-{number + 1}" for number in range(len(classes))]
    terms = revised(
        Terms.model_construct(**Terms.envelope()),
        id=secrets.token_hex(16),
        epsilon=float(epsilon),
        cap_ratio=cap_ratio,
        rounds=DEFAULT_ROUNDS if rounds is None else rounds,
        max_count=max_count,
        start=read_time(start, "--start"),
        window=read_duration(window),
        windows=windows,
        series=numbered if hide_names else listed.names,
        classes=classes,
    )
    if budget is None:
        return terms, listed
    one_round = terms.guarantee(1).series_epsilon
    if not one_round <= budget <= one_round * MAX_ROUNDS:
        raise UsageError(
            f"--budget {budget:g} must cover 1 to {MAX_ROUNDS:,} rounds, and one round costs a "
            f"series ε = {one_round:g}; change it, or --epsilon, --cap-ratio or --windows"
        )
    return revised(terms, rounds=terms.mechanism.cells_within(budget) // windows), listed


def revised(terms: Terms, **options: object) -> Terms:
    """Checked terms with these options changed, and a statement to match."""
    try:
        draft = Terms.model_validate(dict(terms) | options | {"statement": ""})
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0]) if first["loc"] else "windows"
        raise UsageError(
            f"--{name.replace('_', '-')} {options.get(name)} cannot be used: {first['msg'].lower()}"
        ) from None
    return draft.model_copy(update={"statement": str(draft.guarantee(0))})
