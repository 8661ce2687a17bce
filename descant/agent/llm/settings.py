"""The language model's name and error types."""

from descant.config import LlmConfig, load_config
from descant.errors import DescantError


class LanguageModelError(DescantError):
    """The language model gave no usable response. The message never quotes the service."""


class ServiceError(LanguageModelError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"The language model's service failed ({cause}).")


def get_llm_name() -> str:
    """Return `DESCANT_LLM`, which is empty when the built-in interpreter is used."""
    return load_config(LlmConfig).llm
