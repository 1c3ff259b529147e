"""Records for the outlier and backdoor detectors: a table or an array of images."""

from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from sharekit.detect.image_features import ImageFeatures
from sharekit.detect.table_features import TableFeatures
from sharekit.errors import InputError

Features = Annotated[TableFeatures | ImageFeatures, Field(discriminator="kind")]


def as_records(given: Any) -> pd.DataFrame | NDArray[Any]:
    """A DataFrame or a matrix is a table; an array of three or four dimensions is images."""
    records = given if isinstance(given, pd.DataFrame) else np.asarray(given)
    if records.ndim < 2 or not len(records):
        raise InputError("it has no records; give a table with rows, or an array of images")
    if isinstance(records, np.ndarray) and records.ndim == 2:
        return pd.DataFrame(records).infer_objects()
    return records


def learn_features(given: Any, *, ports_name_services: bool) -> TableFeatures | ImageFeatures:
    records = as_records(given)
    if isinstance(records, pd.DataFrame):
        return TableFeatures.learn(records, ports_name_services=ports_name_services)
    return ImageFeatures.learn(records)
