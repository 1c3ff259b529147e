"""`OUT.privacy.json`: the guarantee, and a data card for whoever receives the table."""

import math
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from sharekit.ingest.columns import Identifier
from sharekit.privacy.statement import Guarantee
from sharekit.synth.model import Model
from sharekit.synth.series.model import SeriesModel

FORMAT_VERSION = 1

_LIMITS = (
    "The rows are generated. None is a record of real traffic, though one may equal a real row "
    "whose pattern is common.",
    "Rare labels and values may be missing or distorted, and arithmetic between columns holds "
    "only roughly. Test detectors on real traffic.",
    "Other releases of the same real data add to this epsilon; more rows from one model do not.",
)
_ROW_LIMIT = (
    "A row is not a person or a host. Someone with many rows is protected less, and patterns "
    "that many rows share are meant to show."
)
_UNIT_LIMITS = (
    "The guarantee covers {unit}. A host or person named in another column is not covered there, "
    "nor is one who has several such values.",
    "Every unit weighs the same, however many rows it has, so busy ones are under-represented.",
)
_SERIES_LIMITS = (
    "The guarantee covers {unit}. A host or person with many series is protected less, and "
    "patterns that many series share are meant to show.",
    "Series end after {max_length} records, and do not depend on each other. Features that look "
    "across them, such as NSL-KDD's windows, mean nothing here.",
)
_INVENTED = "Identifiers are invented, and say nothing of which rows belong together."


def summary(guarantee: Guarantee) -> str:
    if guarantee.epsilon is None:
        return (
            "NOT PRIVATE: made without any noise. Treat it as the real data, and do not share it."
        )
    # Rounded up, so that the sentence never claims more than the accountant.
    epsilon = math.ceil(guarantee.epsilon * 1e4) / 1e4
    return (
        f"Differentially private with epsilon = {epsilon:g} and delta = {guarantee.delta:g}, "
        f"for adding or removing {guarantee.unit}."
    )


def data_card(
    model: Model, *, rows: int, labels: Sequence[str], conditions: Sequence[str], balanced: bool
) -> dict[str, Any]:
    decoder, schema = model.decoder, model.decoder.domain.schema
    unit = model.guarantee.unit
    unit_limits = [_ROW_LIMIT] if unit == "one row" else [t.format(unit=unit) for t in _UNIT_LIMITS]
    if isinstance(model, SeriesModel):
        unit_limits = [
            t.format(unit=unit, max_length=model.roles.max_length) for t in _SERIES_LIMITS
        ]
    invented = [h for n, h in decoder.headings.items() if isinstance(schema.columns[n], Identifier)]
    names = "" if decoder.layout.format == "json" else ", its header's names"
    return {
        "format": "sharekit privacy statement",
        "version": FORMAT_VERSION,
        "summary": summary(model.guarantee),
        **model.guarantee.model_dump(mode="json", exclude={"steps"}),
        "public": f"Only the real file's format{names} and the schema.",
        "limits": [
            *unit_limits,
            *_LIMITS,
            *[_INVENTED] * (bool(invented) and not isinstance(model, SeriesModel)),
            *schema.caveats,
        ]
        if model.guarantee.private
        else [],
        "data": {
            "synthetic": True,
            "made_by": f"sharekit {version('sharekit')}",
            "recipe": model.recipe,
            "schema": schema.name,
            "rows": rows,
            "has_header": decoder.layout.headings is not None,
            "columns": list(decoder.headings.values()),
            "invented": invented,
            "label": decoder.headings[schema.label] if schema.label else None,
            "labels": list(labels),
            "label_origin": "model-labelled" if schema.label else None,
            "where": list(conditions),
            "balanced": balanced,
        },
        "steps": [step.model_dump() for step in model.guarantee.steps],
    }
