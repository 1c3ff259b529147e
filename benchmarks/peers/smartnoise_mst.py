"""smartnoise-synth's MST on NSL-KDD: REAL SCHEMA EPSILON OUT. Runs in its own environment.

It gets the schema's public ranges for free, on a log scale where they are long, and otherwise
keeps its defaults (ten bins a column).
"""

import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
from snsynth import Synthesizer
from snsynth.transform import BinTransformer, LabelTransformer, TableTransformer

real, schema, epsilon, output = sys.argv[1:]
columns = tomllib.loads(Path(schema).read_text())["columns"]
table = pd.read_csv(real, header=None, names=list(columns))
binned = {
    name: column
    for name, column in columns.items()
    if column["type"] == "number" and (column["high"] > 10 or "decimals" in column)
}
# Zero is by far the commonest value, so the first bin holds it alone.
step = {name: 10.0 ** -column.get("decimals", 0) for name, column in binned.items()}
transformers = []
for name in columns:
    if name in binned:
        top = np.log(binned[name]["high"] / step[name]) + 1e-6
        scaled = table[name] / step[name]
        table[name] = np.where(scaled > 0, np.log(scaled.clip(lower=1)) + 1e-9, -top / 18)
        transformers.append(BinTransformer(lower=-top / 9, upper=top))
    else:
        transformers.append(LabelTransformer(nullable=False))

synthesizer = Synthesizer.create("mst", epsilon=float(epsilon), delta=1e-6)
synthesizer.fit(table, transformer=TableTransformer(transformers))
synthetic = synthesizer.sample(len(table))
for name, column in binned.items():
    values = np.where(synthetic[name] < 0, 0, np.exp(synthetic[name].astype(float)) * step[name])
    synthetic[name] = values.round(column.get("decimals", 0))
synthetic.to_csv(output, header=False, index=False)
