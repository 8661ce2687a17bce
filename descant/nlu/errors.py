"""The error that an exact parser raises for words that it cannot use."""

from descant.errors import DescantError

NOT_UNDERSTOOD = "I did not understand that."
UNSUPPORTED = "I cannot do that: I change notes, instruments and the mix, and nothing else."


class UnmetError(DescantError):
    """A clause cannot be carried out. The message is the `reason` of its item in `unmet`."""


class SlotError(UnmetError):
    """The slots of a clause do not fit its intent, which may therefore be the wrong one."""


def build_parse_error(kind: str, text: str) -> SlotError:
    """Build the error for a slot's `text` that is not a `kind`, or that is missing."""
    return SlotError(f"I could not read “{text}” as {kind}." if text else f"Name {kind}.")
