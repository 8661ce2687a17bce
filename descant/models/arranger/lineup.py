"""Build a line-up from a groove's parts, around the instruments that a request names."""

from numpy.random import Generator

from descant.models.arranger.grooves import Groove, classify_instrument
from descant.models.arranger.style_data import choose_item
from descant.models.generation_spec import GenerationSpec
from descant.score.instruments import INSTRUMENTS, Instrument

#: Each instrument with its roles.
type Lineup = list[tuple[Instrument, list[str]]]

#: By role, the instruments that stand in where a part cannot do without its excluded ones.
SUBSTITUTES = {
    "melody": ("violin", "flute", "piano", "acoustic guitar", "clarinet", "synth lead", "harp"),
    "bass": ("upright bass", "bass", "synth bass"),
    "harmony": ("acoustic guitar", "piano", "harp", "organ", "marimba", "strings", "synth"),
}
#: A lead on one of these plays its own accompaniment when a chord part has the same instrument.
TWO_HANDED_INSTRUMENTS = ("piano", "church organ", "harpsichord", "harp")
_SUPPORTING_ROLES = {"bass": "bass", "drums": "drums", "pad": "pad", "chords": "harmony"}


def get_supporting_role(instrument: Instrument) -> str:
    return _SUPPORTING_ROLES.get(instrument.kind, "counter")


def build_groove_lineup(groove: Groove, spec: GenerationSpec, rng: Generator) -> Lineup:
    """Choose an instrument for each part of `groove`; those of `spec` replace the most similar."""
    excluded = spec.banned_programs | spec.style.unsuited_programs
    is_bass_excluded = excluded >= INSTRUMENTS["bass"].family_programs
    lineup: Lineup = []
    options = [("melody", groove.list_instruments(["melody"]))]
    options += [(part.role, list(part.on)) for part in groove.parts if rng.random() < part.chance]
    for role, instruments in options:
        is_first = all(role not in roles for _, roles in lineup)
        allowed = [item for item in instruments if not excluded.issuperset(item.programs)]
        if not allowed and is_first and not (role == "bass" and is_bass_excluded):
            substitutes = (INSTRUMENTS[name] for name in SUBSTITUTES.get(role, ()))
            allowed = [item for item in substitutes if not excluded.issuperset(item.programs)][:1]
        used_names = {item.name for item, _ in lineup}
        if allowed:
            unused = [item for item in allowed if item.name not in used_names]
            lineup.append((choose_item(unused or allowed, rng), [role]))
    _insert_requested(lineup, spec, options[0][1])
    return _merge_hands(lineup)


def _insert_requested(lineup: Lineup, spec: GenerationSpec, leads: list[Instrument]) -> None:
    """A named instrument leads if it plays lines, or is the only one and among the `leads`."""
    lines = [instrument for instrument in spec.instruments if "line" in instrument.kind]
    lead_programs = {program for instrument in leads for program in instrument.programs}
    if len(spec.instruments) == 1 and not lead_programs.isdisjoint(spec.instruments[0].programs):
        lines = list(spec.instruments)
    lead = spec.lead or max(lines, key=lambda item: item.melody_priority, default=None)
    used_programs: set[int] = set()
    for instrument in spec.instruments:
        role = get_supporting_role(instrument)
        if instrument == lead and spec.has_melody:
            role, lead = "melody", None
        indices = [
            index
            for index, (_, roles) in enumerate(lineup)
            if roles == [role] and index not in used_programs
        ]
        index = max(
            indices,
            key=lambda index: _score_similarity(lineup[index][0], instrument),
            default=len(lineup),
        )
        lineup[index : index + 1] = [(instrument, [role])]
        used_programs.add(index)


def _score_similarity(default: Instrument, requested: Instrument) -> tuple[bool, bool]:
    classes = {classify_instrument(item, item.programs[0]) for item in (default, requested)}
    return bool(set(default.programs) & set(requested.programs)), len(classes) == 1


def _merge_hands(lineup: Lineup) -> Lineup:
    """Give the melody to the chord player on the same keyboard, if there is one."""
    if lineup and lineup[0][1] == ["melody"] and lineup[0][0].name in TWO_HANDED_INSTRUMENTS:
        for index, (instrument, roles) in enumerate(lineup):
            if roles == ["harmony"] and instrument.name == lineup[0][0].name:
                return [(instrument, ["melody", "harmony"]), *lineup[1:index], *lineup[index + 1 :]]
    return lineup
