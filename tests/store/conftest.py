"""A store on each database."""

import pytest

from descant.store.store import Store
from tests.helpers import postgres as services

new_database = services.new_database


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, monkeypatch, tmp_path):
    if request.param == "postgresql":
        monkeypatch.setenv("DESCANT_DATABASE", request.getfixturevalue("new_database")())
        monkeypatch.setenv("DESCANT_FILES", (tmp_path / "shared").as_uri())
    return Store()
