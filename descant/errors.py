"""The errors that front ends show to users."""

from collections.abc import Iterator
from contextlib import contextmanager


class DescantError(ValueError):
    """A refused request. The message is one sentence that names the cause."""


class ConfigError(DescantError):
    """An environment variable has an invalid value."""


class StorageError(DescantError):
    """The disk or the database failed. The message may contain paths."""

    #: A sentence, safe for any caller, that says what was saved despite the failure.
    saved_notice = ""


class RedactedStorageError(StorageError):
    """A storage failure that has been logged, and whose message is safe for a remote caller."""


@contextmanager
def require_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a missing third-party package into an error that says how to install `extra`.

    `purpose` is the subject of the error's sentence.
    """
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package in ("", "descant"):
            raise
        raise DescantError(
            f"{purpose} needs {package}, which is not installed. In Descant's source directory, "
            f"run `uv sync --extra {extra}` or `pip install '.[{extra}]'`."
        ) from None
