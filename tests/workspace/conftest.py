import pytest


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    """A study that is built in Python keeps its store in the current folder."""
    monkeypatch.chdir(tmp_path)
