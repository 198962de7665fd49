"""The parts that the formats share: the table of readers, and the CSV splitter."""

import csv
import io
import sys
from types import SimpleNamespace

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalcluster import SetupError
from evalcluster.inputs.cells import from_batches
from evalcluster.inputs.formats import FORMATS, FileFormat
from evalcluster.inputs.formats.csv_rows import stripped_rows
from tests.support.forms import ranked_results


def test_a_new_format_is_one_module_and_one_entry(tmp_path, monkeypatch):
    def read(source, shape):
        return from_batches([pl.read_ipc(source.location)], source, shape)

    def as_arrow(**columns):
        return pl.DataFrame(columns).write_ipc(None).getvalue()

    monkeypatch.setitem(sys.modules, "evalcluster.inputs.formats.toy", SimpleNamespace(read=read))
    monkeypatch.setitem(FORMATS, "arrow", FileFormat("toy", unit="row"))
    run = as_arrow(qid=["q", "q"], docno=["b", "a"], score=[1, 2])
    assert ranked_results(tmp_path / "s.arrow", run) == ["a", "b"]
    with pytest.raises(SetupError, match=r"t\.arrow, row 1: the id is 1\.5"):
        ranked_results(tmp_path / "t.arrow", as_arrow(qid=["q"], docno=[1.5], score=[1]))


@settings(max_examples=300)
@given(st.text('a ,"\n', min_size=1, max_size=12), st.booleans())
def test_headers_and_sheets_are_split_as_the_csv_module_would(text, padded):
    reader = csv.reader(io.StringIO(text), skipinitialspace=padded)
    expected = [(reader.line_num, [cell.strip() for cell in row] or [""]) for row in reader]
    assert list(stripped_rows(text, ",", padded=padded)) == expected
