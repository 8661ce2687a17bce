"""Environment variables: parsing, errors and documentation."""

import re
from pathlib import Path

import pytest

import descant
from descant import config
from descant.config import LlmLimitsConfig, ServerConfig, StoreConfig, load_config
from descant.errors import ConfigError

PACKAGE_DIRECTORY = Path(descant.__file__).parent


def test_blank_variable_is_unset_and_values_are_typed(monkeypatch):
    monkeypatch.setenv("DESCANT_RATE", " ")
    monkeypatch.setenv("DESCANT_WORKERS", " 6 ")
    monkeypatch.setenv("DESCANT_HOSTS", "a.example, b.example")
    monkeypatch.setenv("DESCANT_HOME", "~/music")
    server = load_config(ServerConfig)
    assert (server.rate, server.workers, server.hosts) == (20, 6, ("a.example", "b.example"))
    assert load_config(StoreConfig).home == Path.home() / "music"


@pytest.mark.parametrize(
    ("config_type", "name", "value", "expected"),
    [
        (ServerConfig, "DESCANT_RATE", "0", "greater than 0"),
        (StoreConfig, "DESCANT_CACHE_MB", "nan", "finite"),
        (LlmLimitsConfig, "DESCANT_LLM_CONTEXT", "8k", "valid integer"),
    ],
)
def test_invalid_value_is_named_with_its_variable(monkeypatch, config_type, name, value, expected):
    monkeypatch.setenv(name, value)
    with pytest.raises(ConfigError, match=f"{name} cannot be '{value}'.*{expected}"):
        load_config(config_type)


def test_only_config_reads_descant_variables():
    pattern = re.compile(r"(?:environ(?:\.get\(|\[)|getenv\()\s*f?\"DESCANT_")
    paths = PACKAGE_DIRECTORY.rglob("*.py")
    readers = [path.name for path in paths if pattern.search(path.read_text("utf-8"))]
    # The training loop imports the catalog on machines without pydantic.
    assert readers == ["catalog.py"]


def test_every_variable_is_documented():
    docs = "".join(path.read_text("utf-8") for path in PACKAGE_DIRECTORY.parent.glob("docs/*.md"))
    names = {
        config._get_variable_name(config_type, field_name)
        for config_type in config._Config.__subclasses__()
        for field_name in config_type.model_fields
    }
    assert sorted(name for name in names if name not in docs) == []
