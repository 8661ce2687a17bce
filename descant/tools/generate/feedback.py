"""What music_generate tells its caller about the request, besides the piece."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from descant.errors import DescantError
from descant.unmet import Unmet


@dataclass
class Feedback:
    """`notices` were met in a way that might surprise; `unmet` were not carried out."""

    notices: list[str] = field(default_factory=list)
    unmet: list[Unmet] = field(default_factory=list)

    def add_unmet(self, text: str, reason: str) -> None:
        self.unmet.append(Unmet(text=text, reason=reason))


@contextmanager
def name_field(field_name: str) -> Iterator[None]:
    """Start the message of any refusal that is raised inside with `field_name`."""
    try:
        yield
    except DescantError as error:
        raise type(error)(f"{field_name}: {error}") from None
