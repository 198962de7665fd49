"""The command line itself: its usage errors and its help."""

import os
import re

import pytest

from tests.support.studies import cli, finish, spawn


@pytest.mark.parametrize(
    "arguments",
    [["plan"], ["rn"], ["run", "--workers", "x"], ["export"], ["store"], ["score", "a"]],
)
def test_misuse_is_status_2_with_a_json_error(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    output = cli(*arguments, "--json")
    assert (output.status, list(output.json)) == (2, ["error"])


def test_help_loads_no_heavy_library():
    output = finish(spawn("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}))
    assert (output.status, "compare" in output.out) == (0, True)
    assert not re.search(r"\| +(polars|numpy|pyarrow|pydantic|ray|openai)\n", output.err)
