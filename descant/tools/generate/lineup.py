"""Resolve instrument names to a validated line-up."""

from dataclasses import replace

from numpy.random import Generator

from descant.errors import DescantError
from descant.models.generation_spec import MAX_INSTRUMENTS, GenerationSpec
from descant.models.tags import MAIN_GENRES
from descant.models.taste.listener import Taste
from descant.score.instruments import (
    INSTRUMENTS,
    SUBSTITUTES,
    Instrument,
    find_instrument_alias,
    resolve_instruments,
)
from descant.tools.generate.arguments import GenerateArguments
from descant.tools.generate.conditioning import StyleConditioning
from descant.tools.generate.feedback import Feedback, name_field

_STRINGS_AND_WINDS = {
    "violin",
    "viola",
    "cello",
    "contrabass",
    "flute",
    "oboe",
    "clarinet",
    "bassoon",
    "french horn",
    "harp",
}
#: A bed has at most so many onsets a second in a voice, and this velocity offset and energy.
_BED_PACE, _BED_DYNAMIC, _BED_ENERGY = 4.0, -10, 0.35
_CHAMBER_TAGS = (
    ({"piano"}, {"piano": 1.0}),
    ({"guitar", "acoustic guitar", "nylon guitar"}, {"acoustic": 1.0, "classical": 0.6}),
    ({"piano", "harpsichord", *_STRINGS_AND_WINDS}, {"classical": 1.0}),
)


def apply_lineup(
    spec: GenerationSpec, arguments: GenerateArguments, feedback: Feedback
) -> GenerationSpec:
    """Add the piece's instruments, lead and exclusions to `spec`."""
    banned_programs, has_melody = _resolve_exclusions(arguments.without)
    if arguments.lead and not has_melody:
        raise DescantError(
            f"The piece cannot both have a lead ({arguments.lead}) and be without a melody."
        )
    fill_lineup = arguments.fill_lineup or not arguments.instruments
    names = list(arguments.instruments)
    lead = resolve_instruments(arguments.lead)[0] if arguments.lead else None
    if lead and not any(lead in resolve_instruments(name) for name in names):
        if not fill_lineup:
            raise DescantError(f"The lead, {lead.name}, is not among the instruments.")
        names.append(str(arguments.lead))
    if lead and lead.kind == "drums":
        raise DescantError(
            f"Drums cannot play the melody; name a pitched instrument as the lead, "
            f"not {arguments.lead!r}."
        )
    instruments = _resolve_lineup(names, banned_programs, feedback)
    _check_instrument_count(instruments)
    if any(instrument.name == "vocal" for instrument in instruments):
        feedback.notices.append("The vocal is a wordless lead voice: the audio has no sung words.")
    has_genre = bool(spec.tags.keys() & set(MAIN_GENRES))
    return replace(
        spec,
        instruments=tuple(instruments),
        fill_lineup=fill_lineup,
        lead=lead,
        has_melody=has_melody,
        banned_programs=banned_programs,
        tags=spec.tags
        if fill_lineup or has_genre
        else _infer_chamber_tags(instruments) | spec.tags,
    )


def apply_voiceover(spec: GenerationSpec, arguments: GenerateArguments) -> GenerationSpec:
    """Make the piece a bed: soft, sparse and level, with no voices and no unrequested melody."""
    has_stated_melody = (arguments.lead or arguments.melody or arguments.lyrics) or any(
        section.melody or section.lyrics for section in arguments.sections
    )
    named_programs = {program for instrument in spec.instruments for program in instrument.programs}
    style = replace(
        spec.style,
        pace=min(spec.style.pace, _BED_PACE),
        dynamic=min(spec.style.dynamic, _BED_DYNAMIC),
    )
    return replace(
        spec,
        style=style,
        has_voiceover=True,
        has_melody=spec.has_melody and bool(has_stated_melody),
        lead=spec.lead if has_stated_melody else None,
        banned_programs=spec.banned_programs
        | (INSTRUMENTS["vocal"].family_programs - named_programs),
        energy=_BED_ENERGY if spec.energy is None else spec.energy,
    )


def apply_section_lineups(
    spec: GenerationSpec, arguments: GenerateArguments, feedback: Feedback
) -> GenerationSpec:
    """Add each section's instruments and exclusions, and put those instruments in the line-up."""
    sections = []
    instruments = list(spec.instruments)
    for index, (section, stated) in enumerate(zip(spec.sections, arguments.sections, strict=True)):
        with name_field(f"sections[{index}].without"):
            banned_programs, has_melody = _resolve_exclusions(stated.without)
            if (stated.melody or stated.lyrics) and not has_melody:
                raise DescantError("The section cannot both have a melody and be without one.")
        with name_field(f"sections[{index}].instruments"):
            all_banned = banned_programs | spec.banned_programs
            named = _resolve_lineup(stated.instruments, all_banned, feedback)
        for instrument in named:
            present = [
                other for other in instruments if set(other.programs) <= set(instrument.programs)
            ]
            if len(present) < named.count(instrument):
                instruments.append(instrument)
        if not has_melody:
            section = replace(section, melody=None, lyrics=(), has_melody=False)
        sections.append(replace(section, instruments=tuple(named), banned_programs=banned_programs))
    _check_instrument_count(instruments)
    is_complete = bool(sections) and all(section.instruments for section in sections)
    fill_lineup = spec.fill_lineup and not (is_complete and not arguments.fill_lineup)
    if any(item.melody or item.lyrics for item in (*sections, *filter(None, [spec.theme]))):
        _check_melody_is_playable(spec.has_melody, instruments, fill_lineup)
    added = () if spec.fill_lineup else tuple(instruments[len(spec.instruments) :])
    lead = spec.lead
    if added and spec.has_melody:  # an instrument that only some sections have is not the lead
        pitched = (instrument for instrument in spec.instruments if instrument.kind != "drums")
        lead = lead or max(pitched, key=lambda instrument: instrument.melody_priority, default=None)
    return replace(
        spec,
        sections=tuple(sections),
        instruments=tuple(instruments),
        section_instruments=added,
        fill_lineup=fill_lineup,
        lead=lead,
    )


def _resolve_exclusions(names: list[str]) -> tuple[frozenset[int], bool]:
    """Return the programs that `names` exclude, and whether a melody remains."""
    instrument_names = [name for name in names if name.strip().lower() != "melody"]
    excluded = (instrument for name in instrument_names for instrument in resolve_instruments(name))
    programs = frozenset(
        program for instrument in excluded for program in instrument.family_programs
    )
    return programs, instrument_names == names


def _resolve_lineup(
    names: list[str], banned_programs: frozenset[int], feedback: Feedback
) -> list[Instrument]:
    instruments: list[Instrument] = []
    for name in names:
        members = resolve_instruments(name)  # an ensemble can do without some of them
        allowed = [member for member in members if not banned_programs.issuperset(member.programs)]
        if not allowed:
            raise DescantError(f"The piece cannot both have {name} and be without it.")
        # A line-up has one kit, however many of its drums are named.
        instruments += [
            member for member in allowed if member.kind != "drums" or member not in instruments
        ]
        notice = f"I have no {name} sound, so the {allowed[0].name} plays its part."
        if find_instrument_alias(name) in (None, *SUBSTITUTES) and notice not in feedback.notices:
            feedback.notices.append(notice)
    return instruments


def _check_instrument_count(instruments: list[Instrument]) -> None:
    if len(instruments) > MAX_INSTRUMENTS:
        raise DescantError(f"{len(instruments)} instruments pass the limit of {MAX_INSTRUMENTS}.")


def _check_melody_is_playable(
    has_melody: bool, instruments: list[Instrument], can_add: bool
) -> None:
    if not has_melody:
        raise DescantError("The piece cannot both have a melody or lyrics and be without a melody.")
    if not can_add and all(instrument.kind == "drums" for instrument in instruments):
        raise DescantError("Drums cannot play the melody; add a pitched instrument.")


def _infer_chamber_tags(instruments: list[Instrument]) -> dict[str, float]:
    """Infer tags for a line-up that is not a band, as most of the corpus is bands."""
    names = {instrument.name for instrument in instruments}
    return next((tags for players, tags in _CHAMBER_TAGS if names <= players), {})


def apply_instrument_preferences(
    spec: GenerationSpec, taste: Taste, conditioning: StyleConditioning, rng: Generator
) -> GenerationSpec:
    """Remove the listener's disliked instruments from an open line-up, and add a liked one."""
    if not spec.fill_lineup:
        return spec
    named_programs = {program for instrument in spec.instruments for program in instrument.programs}
    disliked = [INSTRUMENTS[name] for name in taste.get_stated_names("instrument", liked=False)]
    disliked = [
        instrument for instrument in disliked if not instrument.family_programs & named_programs
    ]
    banned_programs = spec.banned_programs.union(
        *(instrument.family_programs for instrument in disliked)
    )
    liked = [INSTRUMENTS[name] for name in taste.get_stated_names("instrument")]
    liked = [
        instrument
        for instrument in liked
        if set(instrument.programs) - banned_programs and instrument.name not in spec.style.without
    ]
    added = (liked[rng.integers(len(liked))],) if liked and not spec.instruments else ()
    conditioning.added_instruments = [instrument.name for instrument in added]
    conditioning.removed_instruments = [instrument.name for instrument in disliked]
    return replace(spec, instruments=spec.instruments + added, banned_programs=banned_programs)
