"""Input limits. docs/limits.md lists them, and an error names the one that was exceeded."""

from descant.errors import DescantError

MB = 1 << 20

#: Characters in a message, or in the text of a request or an amendment.
MAX_TEXT = 4000
#: Clauses in a message about tastes or changes, each of which is read on its own.
MAX_CLAUSES = 100
#: Bytes in one file sent to the server.
MAX_UPLOAD = 256 * MB
#: Jobs that may wait for the server, beyond those that it is running.
MAX_QUEUE = 32

#: The length of a piece that Descant composes or continues.
MAX_BARS = 2000
MAX_SECONDS = 3600
#: The length of a piece that it renders as audio.
MAX_AUDIO_SECONDS = 7200
#: The size of any piece that it reads or holds.
MAX_MIDI_BYTES = 8 * MB
MAX_NOTES = 500_000
MAX_EVENTS = 1_500_000
MAX_TRACKS = 5000
MAX_PARTS = 500
MAX_BARS_READ = 10_000
MAX_BEATS = 60_000
#: The size of a MusicXML file that it reads, once decompressed.
MAX_MUSICXML_BYTES = 32 * MB
#: Bars in an exported score, over all its staves and the notes that are tied across them.
MAX_SCORE_BARS = 60_000

#: The size of a listening history, over all of its files.
MAX_UNZIPPED = 1024 * MB
MAX_FILES = 10_000
MAX_PLAYS = 2_000_000
#: The size of one table, and of one JSON or XML file, which is held in memory whole.
MAX_ROWS = 2_000_000
MAX_ROW_LENGTH = 100_000
MAX_VALUES = 20_000_000


class LimitError(DescantError):
    """A file exceeds a limit. The message is a clause, to follow the file's name."""


def check_count(count: float, limit: int, unit: str) -> None:
    if count > limit:
        raise LimitError(f"it has more than the limit of {limit:,} {unit}")


def check_text_length(text: str) -> None:
    if len(text) > MAX_TEXT:
        raise DescantError(f"The message is longer than the limit of {MAX_TEXT:,} characters.")


def check_clause_count(count: int) -> None:
    if count > MAX_CLAUSES:
        raise DescantError(
            f"The message has more than the limit of {MAX_CLAUSES} clauses; send it in parts."
        )
