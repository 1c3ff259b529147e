"""Records for the outlier and backdoor detectors: a table or an array of images."""

from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field
from scipy import sparse

from sharekit.detect.image_features import ImageFeatures
from sharekit.detect.table_features import TableFeatures
from sharekit.errors import InputError

Features = Annotated[TableFeatures | ImageFeatures, Field(discriminator="kind")]


def as_records(given: Any) -> pd.DataFrame | NDArray[Any]:
    """A DataFrame or a matrix is a table; an array of three or four dimensions is images."""
    if sparse.issparse(given):
        given = given.toarray()
    try:
        records = given if isinstance(given, pd.DataFrame) else np.asarray(given)
    except ValueError as error:
        raise InputError("its records differ in size; give rows or images of one size") from error
    if records.ndim < 2 or not len(records):
        raise InputError("it has no records; give a table with rows, or an array of images")
    if isinstance(records, np.ndarray) and records.ndim == 2:
        return pd.DataFrame(records).infer_objects()
    return records


def rows_of(given: Any, features: TableFeatures | ImageFeatures) -> NDArray[Any]:
    """Columns are matched by name, or by place if either side has no names."""
    records = as_records(given)
    if isinstance(features, TableFeatures) and isinstance(records, pd.DataFrame):
        names = [column.name for column in features.columns]
        numbers = list(map(str, range(features.size)))
        is_matched = isinstance(given, pd.DataFrame) and {*names} <= {*map(str, records)}
        if not is_matched and (names == numbers or _has_no_names(records)):
            records = records.loc[:, [dtype.kind not in "mM" for dtype in records.dtypes]]
            if records.shape[1] != features.size:
                raise InputError(
                    f"it has {records.shape[1]:,} columns, but the detector learned from "
                    f"{features.size:,}; give the same columns, in the same order"
                )
            records = records.set_axis(names, axis=1)
    return features.compact(records)


def _has_no_names(table: pd.DataFrame) -> bool:
    """Its columns are numbered, as pandas or our reader does it where there is no header."""
    return all(str(name) in (str(at), f"column_{at + 1}") for at, name in enumerate(table))


def learn_features(given: Any, *, ports_name_services: bool) -> TableFeatures | ImageFeatures:
    records = as_records(given)
    if isinstance(records, pd.DataFrame):
        return TableFeatures.learn(records, ports_name_services=ports_name_services)
    return ImageFeatures.learn(records)
