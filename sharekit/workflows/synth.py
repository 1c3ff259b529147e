"""`synth`: from a real table to a differentially private synthetic one."""

from dataclasses import dataclass, replace
from pathlib import Path

from sharekit.encoding.keys import learn_keys
from sharekit.encoding.rows import PrivateRows
from sharekit.errors import InputError, UsageError
from sharekit.files import check_outputs
from sharekit.ingest.draft import without_drafted
from sharekit.ingest.formats.json_lines import Pairs
from sharekit.ingest.gathered import gather
from sharekit.ingest.matching import NO_SCHEMA
from sharekit.ingest.schema import load_schema
from sharekit.ingest.table import Source, open_table, paths_of
from sharekit.ingest.writer import layout_for
from sharekit.privacy.history import History
from sharekit.privacy.ledger import Ledger
from sharekit.privacy.plan import DEFAULT_DELTA, Budget, Plan
from sharekit.privacy.stream import SecureStream
from sharekit.progress import Progress, silent
from sharekit.synth.fit import MAX_COLUMNS, fit
from sharekit.synth.recipes import RECIPES, Recipe
from sharekit.workflows.release import Release, check_rows, draw_release, file_path, output_files


def synth(
    data: Source,
    *,
    epsilon: float | None = None,
    delta: float | None = None,
    output: str | Path | None = None,
    rows: int | None = None,
    schema: str | Path | None = None,
    label: str | None = None,
    unit: str | None = None,
    header: bool | None = None,
    recipe: str = "default",
    save_model: str | Path | None = None,
    unsafe_no_privacy: bool = False,
    progress: Progress = silent,
    _stream: SecureStream | None = None,
) -> Release:
    """Synthesize `data` with (epsilon, delta)-differential privacy.

    The guarantee is for one row, or for all rows with one value in the column `unit`. `data` is a
    path, several, or a DataFrame. `delta` defaults to 1e-6 and `rows` to a noisy count of the real
    ones. With `output`, the table and its statement are written there. Raises a `SharekitError`
    before any training if the options, the input or the outputs will not do.
    """
    if recipe not in RECIPES:
        raise UsageError(f"there is no recipe {recipe!r}; choose from {', '.join(RECIPES)}")
    check_rows(rows)
    budget = _budget(epsilon, delta, unsafe_no_privacy=unsafe_no_privacy)
    output_path, model_path = file_path(output), file_path(save_model)
    inputs = [*paths_of(data), *paths_of(schema or [])]
    check_outputs(output_files(output_path, model_path), inputs=inputs)

    spending = _Spending(budget, RECIPES[recipe], unit, _stream)
    real, ledger, notes = _read(data, schema, label, header, spending, output_path, progress)
    history = History(real.content_hash())
    fitted = fit(ledger, real, RECIPES[recipe], progress)
    del real

    # Recorded first: a run that fails from here on is counted, and none is ever missed.
    total = history.record(fitted.model.guarantee)
    release = draw_release(
        fitted.model, rows=rows, output=output_path, model_path=model_path, progress=progress
    )
    return replace(release, owner_notes=(*notes, *fitted.owner_notes), running_total=total)


@dataclass
class _Spending:
    """The plan depends on the file's format and header, and is fixed before any row is counted."""

    budget: Budget | None
    recipe: Recipe
    unit: str | None
    stream: SecureStream | None
    opened: Ledger | None = None

    def ledger(self, *, learns: bool, keyed: bool = False) -> Ledger:
        if self.opened is None:
            queries = self.recipe.queries(learns=learns, keyed=keyed, units=self.unit is not None)
            plan = (
                Plan.calibrate(self.budget, queries)
                if self.budget
                else Plan.without_privacy(queries)
            )
            self.opened = Ledger(plan, _stream=self.stream)
        return self.opened

    def choose_keys(self, pairs: Pairs) -> list[str]:
        return learn_keys(self.ledger(learns=True, keyed=True), pairs, self.unit)


def _read(
    data: Source,
    schema: str | Path | None,
    label: str | None,
    header: bool | None,
    spending: _Spending,
    output: Path | None,
    progress: Progress,
) -> tuple[PrivateRows, Ledger, list[str]]:
    given = None if schema is None or schema == NO_SCHEMA else load_schema(schema)
    with open_table(
        data,
        without_drafted(given) if given else schema,
        label=label,
        header=header,
        named=list(filter(None, [spending.unit])),
        choose_keys=spending.choose_keys,
    ) as table:
        if len(table.schema.columns) > MAX_COLUMNS:
            raise InputError(
                f"cannot use {table.name}: it has {len(table.schema.columns):,} columns and the "
                f"limit for synthesis is {MAX_COLUMNS}; leave some out"
            )
        if output is not None:
            layout_for(output, table.layout)
        text = gather(table, progress)
    real = PrivateRows.of(table, text, spending.unit)
    notes = [*table.notes, *text.notes()]
    if given and (drafted := [name for name, c in given.columns.items() if not c.public]):
        notes.append(
            f"The schema's entries that are not public were ignored: {', '.join(drafted)}."
        )
    if table.layout.format == "json":
        notes.append(f"Keys learned from the rows: {', '.join(table.layout.headings or ())}.")
    return real, spending.ledger(learns=real.schema.is_open), notes


def _budget(
    epsilon: float | None, delta: float | None, *, unsafe_no_privacy: bool
) -> Budget | None:
    if unsafe_no_privacy:
        if epsilon is not None or delta is not None:
            raise UsageError("--unsafe-no-privacy gives no guarantee; leave out it or the budget")
        return None
    if epsilon is None:
        raise UsageError("a privacy budget is needed; pass one, such as --epsilon 6.7")
    return Budget(epsilon, DEFAULT_DELTA if delta is None else delta)
