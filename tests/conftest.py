import pytest


@pytest.fixture(autouse=True)
def _scratch_directory(tmp_path, monkeypatch):
    """trial runs each test outside the checkout, and its ``mktemp`` counts on that."""
    monkeypatch.chdir(tmp_path)
