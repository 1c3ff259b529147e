import csv
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sharekit.ingest.layout import Layout
from sharekit.ingest.writer import OutputColumn, write_table


def written(texts, delimiter=","):
    file = io.BytesIO()
    write_table(
        file,
        [pd.DataFrame([texts])],
        columns=[OutputColumn(text) for text in texts],
        layout=Layout(format="csv", delimiter=delimiter, headings=tuple(texts)),
        title="t",
        compress=False,
    )
    return list(csv.reader(io.StringIO(file.getvalue().decode(), newline=""), delimiter=delimiter))


@given(st.lists(st.text('a,;|\t"\n é', min_size=1), min_size=1), st.sampled_from(",;\t|"))
def test_any_text_reads_back(texts, delimiter):
    assert written(texts, delimiter) == [texts, texts]


@pytest.mark.parametrize("formula", ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=A1"])
def test_a_formula_stays_text_and_a_number_stays_a_number(formula):
    assert written([formula, "-1.5", "-"]) == [[f"'{formula}", "-1.5", "-"]] * 2
