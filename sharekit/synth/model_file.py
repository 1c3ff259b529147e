"""The model file: a zip of one JSON document and plain arrays, read as untrusted input."""

import io
import json
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, ValidationError

from sharekit.encoding.bins import FieldBins
from sharekit.encoding.decode import Decoder
from sharekit.encoding.domain import Domain
from sharekit.encoding.spelling import Spelling
from sharekit.errors import InputError
from sharekit.ingest.layout import Layout
from sharekit.ingest.schema import MAX_SCHEMA_BYTES, Document, Schema, first_problem
from sharekit.privacy.records import MISSING
from sharekit.privacy.statement import Guarantee
from sharekit.synth.alphabet import MAX_WIDTH
from sharekit.synth.classes import Mixture
from sharekit.synth.model import Model
from sharekit.synth.series.model import Roles, SeriesModel
from sharekit.synth.series.stored import read_series, series_arrays
from sharekit.synth.unfit import UnfitError, require, require_mixture

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 256 << 20
MAX_ROWS = 10**9
_DOCUMENT = "model.json"


class _Description(Document):
    format: Literal["sharekit model"]
    version: Literal[1]
    table_schema: Schema
    layout: Layout
    spelling: Spelling
    recipe: str
    noisy_rows: int = Field(ge=1, le=MAX_ROWS)
    guarantee: Guarantee
    generator_arrays: int = Field(ge=0, le=10_000)
    series: Roles | None = None


def write_model(model: Model, file: BinaryIO) -> None:
    decoder, series = model.decoder, model if isinstance(model, SeriesModel) else None
    all_bins = (series.records if series else decoder).bins
    description = _Description(
        format="sharekit model",
        version=1,
        table_schema=decoder.domain.schema,
        layout=decoder.layout,
        spelling=decoder.spelling,
        recipe=model.recipe,
        noisy_rows=model.noisy_rows,
        guarantee=model.guarantee,
        generator_arrays=len(model.generator_weights),
        series=series.roles if series else None,
    )
    arrays: dict[str, NDArray[Any]] = {
        "bin_of_cell": np.concatenate([bins.bin_of_cell for bins in all_bins]),
        "cell_counts": np.concatenate([bins.cell_counts for bins in all_bins]),
        "class_sizes": model.mixture.sizes,
        "class_tables": model.mixture.tables,
    }
    arrays |= {f"generator_{index}": array for index, array in enumerate(model.generator_weights)}
    arrays |= series_arrays(series) if series else {}
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_DOCUMENT, description.model_dump_json(indent=2))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array, allow_pickle=False)


def read_model(path: Path) -> Model:
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(archive)
    except OSError as error:
        cause = error.strerror or "it is damaged"
    except ValidationError as error:
        cause = first_problem(error)
    except UnfitError as error:
        cause = str(error)
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        KeyError,
        ValueError,
        TypeError,
        RuntimeError,
        MemoryError,
    ):
        cause = "it is damaged, or is not a model"
    raise InputError(f"cannot read {path}: {cause}; give a file written by synth --save-model")


def _read(archive: zipfile.ZipFile) -> Model:
    require(
        sum(member.file_size for member in archive.infolist()) <= MAX_UNPACKED_BYTES
        and archive.getinfo(_DOCUMENT).file_size <= 4 * MAX_SCHEMA_BYTES,
        "it unpacks to more than any model does",
    )

    def member(name: str) -> bytes:
        # Reading by the stated size keeps a member that lies about it from filling the memory.
        with archive.open(name) as file:
            return file.read(archive.getinfo(name).file_size)

    def array(name: str, dtype: type) -> NDArray[Any]:
        values: NDArray[Any] = np.lib.format.read_array(io.BytesIO(member(f"{name}.npy")))
        require(values.dtype == dtype and np.isfinite(values).all() and (abs(values) < 1e12).all())
        return values

    document = json.loads(member(_DOCUMENT))
    require(document["version"] <= FORMAT_VERSION, "it is from a newer sharekit, so upgrade")
    description = _Description.model_validate(document)
    for column in description.table_schema.columns.values():
        require(column.public and (getattr(column, "values", ()) or not column.is_open))
    domain = Domain(description.table_schema)
    paths = description.layout.key_paths
    require(len(paths) in (0, len(domain.schema.columns)) and all(0 < len(p) < 99 for p in paths))
    headings = description.layout.headings
    if headings is not None:
        require(len(headings) == len(domain.schema.columns))

    roles = description.series
    wide = roles.domain(domain.schema) if roles else domain
    ends = np.cumsum([field.size for field in wide.fields])
    bin_of_cell, cell_counts = array("bin_of_cell", np.int16), array("cell_counts", np.float64)
    require(bin_of_cell.shape == cell_counts.shape == (ends[-1],) and cell_counts.min() >= 0)
    bins = list(map(FieldBins, np.split(bin_of_cell, ends[:-1]), np.split(cell_counts, ends[:-1])))
    for field in bins:
        require(field.size and set(field.bin_of_cell) - {MISSING} == set(range(field.size)))

    require(sum(field.size for field in bins) <= MAX_WIDTH)
    model = Model(
        decoder=Decoder(
            domain, bins[: len(domain.fields)], description.spelling, description.layout
        ),
        mixture=Mixture(array("class_sizes", np.float64), array("class_tables", np.float64)),
        generator_weights=[
            array(f"generator_{index}", np.float32) for index in range(description.generator_arrays)
        ],
        noisy_rows=description.noisy_rows,
        recipe=description.recipe,
        guarantee=description.guarantee,
    )
    if roles:
        model = read_series(model, roles, replace(model.decoder, domain=wide, bins=bins), array)
    require_mixture(model.mixture, model.alphabet)
    return model
