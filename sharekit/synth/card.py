"""`OUT.privacy.json`: the guarantee, and a data card for whoever receives the table."""

import math
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from sharekit.privacy.statement import Guarantee
from sharekit.synth.model import Model

FORMAT_VERSION = 1

_LIMITS = (
    "The rows are generated. None is a record of real traffic, though one may equal a real row "
    "whose pattern is common.",
    "A row is not a person or a host. Someone with many rows is protected less, and patterns "
    "that many rows share are meant to show.",
    "Rare labels and values may be missing or distorted, and arithmetic between columns holds "
    "only roughly. Test detectors on real traffic.",
    "Other releases of the same real data add to this epsilon; more rows from one model do not.",
)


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
    return {
        "format": "sharekit privacy statement",
        "version": FORMAT_VERSION,
        "summary": summary(model.guarantee),
        **model.guarantee.model_dump(mode="json", exclude={"steps"}),
        "public": "Only the real file's format, its header's names and the schema.",
        "limits": [*_LIMITS, *schema.caveats] if model.guarantee.private else [],
        "data": {
            "synthetic": True,
            "made_by": f"sharekit {version('sharekit')}",
            "recipe": model.recipe,
            "schema": schema.name,
            "rows": rows,
            "has_header": decoder.layout.headings is not None,
            "columns": list(decoder.headings.values()),
            "label": decoder.headings[schema.label] if schema.label else None,
            "labels": list(labels),
            "label_origin": "model-labelled" if schema.label else None,
            "where": list(conditions),
            "balanced": balanced,
        },
        "steps": [step.model_dump() for step in model.guarantee.steps],
    }
