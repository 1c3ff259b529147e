"""scikit-learn's IsolationForest on NSL-KDD, from file to scores: TABLE OUT."""

import sys

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest

table, output = sys.argv[1:]
features = pd.get_dummies(pd.read_csv(table, header=None, usecols=range(41)))
matrix = np.log1p(features.to_numpy(np.float32))
scores = -IsolationForest(n_jobs=-1).fit(matrix).score_samples(matrix)
pd.Series(scores, name="score").to_csv(output, index_label="row")
