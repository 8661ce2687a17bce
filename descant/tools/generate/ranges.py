"""The accepted range of each number in music_generate's arguments."""

from descant.errors import DescantError
from descant.limits import MAX_BARS, MAX_SECONDS
from descant.models.generation_spec import MAX_TEMPO, MIN_TEMPO
from descant.tools.generate.arguments import GenerateArguments, SectionArguments
from descant.tools.generate.feedback import name_field

MIN_SECONDS, MIN_SECTION_SECONDS = 2, 1
MAX_SEED = 2**63 - 1

#: How a refusal names a value, its minimum and maximum, and their unit.
_RANGES = {
    "tempo": ("A tempo of {}", MIN_TEMPO, MAX_TEMPO, " beats a minute"),
    "end_tempo": ("An end_tempo of {}", MIN_TEMPO, MAX_TEMPO, " beats a minute"),
    "seconds": ("A length of {} seconds", MIN_SECONDS, MAX_SECONDS, " seconds (an hour)"),
    "section seconds": ("A length of {} seconds", MIN_SECTION_SECONDS, MAX_SECONDS, " seconds"),
    "bars": ("A length of {} bars", 1, MAX_BARS, " bars"),
    "energy": ("An energy of {}", 0, 1, ""),
    "end_energy": ("An end_energy of {}", 0, 1, ""),
    "seed": ("The seed {}", 0, MAX_SEED, ""),
    "hits": ("A time of {} seconds", 0, MAX_SECONDS, " seconds"),
}
_SHARED_FIELDS = ("tempo", "end_tempo", "bars", "energy", "end_energy")


def check_numeric_ranges(arguments: GenerateArguments) -> None:
    """Raise for the first number that is out of range, and for a length that is stated twice."""
    for name in (*_SHARED_FIELDS, "seconds", "seed"):
        _check_range(name, getattr(arguments, name))
    _check_single_length(arguments)
    for index, seconds in enumerate(arguments.hits):
        with name_field(f"hits[{index}]"):
            _check_range("hits", seconds)
    for index, section in enumerate(arguments.sections):
        for name in (*_SHARED_FIELDS, "seconds"):
            with name_field(f"sections[{index}].{name}"):
                _check_range(
                    "section seconds" if name == "seconds" else name, getattr(section, name)
                )
        with name_field(f"sections[{index}]"):
            _check_single_length(section)
    with name_field("sections"):
        _check_range("bars", sum(section.bars or 0 for section in arguments.sections) or None)
        total_seconds = sum(section.seconds or 0 for section in arguments.sections)
        _check_range("section seconds", total_seconds or None)


def _check_range(name: str, value: float | None) -> None:
    subject, minimum, maximum, unit = _RANGES[name]
    if value is not None and not minimum <= value <= maximum:
        description = subject.format(f"{value:,}".removesuffix(".0"))
        raise DescantError(
            f"{description} is outside the range of {minimum:,} to {maximum:,}{unit}."
        )


def _check_single_length(arguments: GenerateArguments | SectionArguments) -> None:
    if arguments.seconds is not None and arguments.bars is not None:
        raise DescantError(
            f"Give the length in seconds ({arguments.seconds:g}) or in bars ({arguments.bars}), "
            "not both."
        )
