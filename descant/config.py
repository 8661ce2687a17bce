"""Every environment variable that Descant reads, typed and validated.

The variables are grouped by subsystem, so that an invalid value stops only the code that uses it.
A field `cache_mb` is the variable `DESCANT_CACHE_MB`. A blank variable counts as unset.
Only `DESCANT_TASTE` is read elsewhere, in the taste catalog, which must load without pydantic.
"""

import os
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, cast

from platformdirs import user_cache_path, user_data_path
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    HttpUrl,
    NonNegativeFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from descant.errors import ConfigError

MIN_CONTEXT_TOKENS = 4096
_PREFIX = "DESCANT_"

UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
#: Items separated by commas or whitespace.
ItemList = Annotated[
    tuple[str, ...],
    NoDecode,
    BeforeValidator(lambda value: value.replace(",", " ").split() if type(value) is str else value),
]


class _Config(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _drop_blank_values(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {name: value.strip() for name, value in values.items() if value.strip()}


class StoreConfig(_Config):
    home: UserPath = Field(default_factory=lambda: user_data_path("descant", appauthor=False))
    database: str | None = Field(None, repr=False)
    files: str | None = Field(None, repr=False)
    cache_mb: NonNegativeFloat = 2000


class ModelConfig(_Config):
    """With None, the shipped model is used."""

    device: Literal["cpu", "cuda"] | None = None
    encoder: str | None = None
    intents: UserPath | None = None


class AudioConfig(_Config):
    soundfont: UserPath | None = None
    soundfont_cache: UserPath = Field(
        default_factory=lambda: user_cache_path("descant", appauthor=False) / "soundfonts"
    )
    soundfont_url: HttpUrl = HttpUrl(
        "https://ftp.osuosl.org/pub/musescore/soundfont/MuseScore_General/MuseScore_General.sf3"
    )
    synth: Literal["fluidsynth", "midirenderer"] | None = None


class LlmLimitsConfig(_Config):
    llm_context: int | None = Field(None, ge=MIN_CONTEXT_TOKENS)
    llm_timeout: float = Field(60, ge=0.1)


class LlmConfig(_Config):
    llm: str = ""
    api_key: str = Field("", validation_alias="OPENAI_API_KEY", repr=False)
    base_url: str = Field("", validation_alias="OPENAI_BASE_URL", repr=False)


class ServerConfig(_Config):
    hosts: ItemList = ()
    tokens: ItemList = Field((), repr=False)
    rate: PositiveInt = 20
    quota_mb: PositiveInt = 20
    address_quota_mb: PositiveInt | None = None
    workers: PositiveInt | None = None


def load_config[ConfigT: _Config](config_type: type[ConfigT]) -> ConfigT:
    """Return the current values of a group's variables, or raise `ConfigError`."""
    values = tuple(
        os.environ.get(_get_variable_name(config_type, name)) for name in config_type.model_fields
    )
    return cast(ConfigT, _parse_config(config_type, values))


def _get_variable_name(config_type: type[_Config], field_name: str) -> str:
    alias = config_type.model_fields[field_name].validation_alias
    return str(alias or _PREFIX + field_name.upper())


@lru_cache
def _parse_config(config_type: type[_Config], _cache_key: tuple[str | None, ...]) -> _Config:
    try:
        return config_type()
    except ValidationError as error:
        problem = error.errors()[0]
    name = _get_variable_name(config_type, str(problem["loc"][0]))
    reason = problem["msg"].partition(", unable")[0].replace("Input", "it", 1)
    raise ConfigError(f"{name} cannot be {problem['input']!r}: {reason}.")
