"""Choose the instruments of a piece and assign their roles."""

from collections.abc import Sequence

from descant.errors import DescantError
from descant.models.arranger.lineup import Lineup, build_groove_lineup, get_supporting_role
from descant.models.arranger.selection import get_groove
from descant.models.generation_spec import MAX_INSTRUMENTS, GenerationSpec
from descant.models.plan import Player
from descant.models.planner.decoder import PlannerDecoder
from descant.models.planner.tokens import END_OF_VOICES, PlannerQuery
from descant.models.primer import Primer
from descant.score.instruments import DRUM_KIT_PROGRAM, INSTRUMENTS, Instrument
from descant.score.piece import ROLES

MIN_COMPLETE_LINEUP_SIZE = 3  # This many named instruments gain at most a rhythm section.
MAX_HARMONY_VOICES = 2
_PRIMER_FALLBACKS = ("piano", "guitar", "harp")


def choose_players(decoder: PlannerDecoder, spec: GenerationSpec, minor: int) -> list[Player]:
    """Choose the players: those that `spec` names and, if it allows more, its style's."""
    lineup: Lineup = []
    if spec.primer and spec.fill_lineup:
        lineup = _build_primer_lineup(spec, spec.primer)
    if not lineup:
        lineup = _build_lineup(decoder, spec)
    if not spec.has_melody:
        lineup = _remove_melody_role(lineup, spec)
    if not lineup:
        raise DescantError("The instruments in `without` leave no instrument for the line-up.")
    return _choose_programs(decoder, lineup[:MAX_INSTRUMENTS], spec, minor)


def _build_lineup(decoder: PlannerDecoder, spec: GenerationSpec) -> Lineup:
    requested, default_names = list(spec.instruments), spec.style.lineup
    if requested and not spec.fill_lineup:
        default_names = ()
    elif len(requested) >= MIN_COMPLETE_LINEUP_SIZE:
        default_names = ("bass", "drums") if spec.style.band else ()
    elif not default_names:
        return build_groove_lineup(get_groove(spec), spec, decoder.rng)
    is_bass_excluded = spec.banned_programs >= INSTRUMENTS["bass"].family_programs
    defaults = [
        default
        for default in map(INSTRUMENTS.__getitem__, default_names)
        if _is_allowed(default, spec) and not (is_bass_excluded and default.kind == "bass")
    ]
    for instrument in requested:  # Each replaces a default of the same kind.
        if same_kind := [other for other in defaults if other.kind == instrument.kind]:
            defaults.remove(same_kind[0])
    if not requested and not defaults:
        return build_groove_lineup(get_groove(spec), spec, decoder.rng)
    return assign_roles([*requested, *defaults][:MAX_INSTRUMENTS], spec.lead)


def _is_allowed(instrument: Instrument, spec: GenerationSpec) -> bool:
    return not spec.banned_programs.issuperset(instrument.programs)


def _collect_roles(lineup: Lineup) -> set[str]:
    return {role for _, roles in lineup for role in roles}


def _build_primer_lineup(spec: GenerationSpec, primer: Primer) -> Lineup:
    """List the players of `primer`, the requested instruments, and a fallback for missing roles."""
    lineup = [(member, list(roles)) for member, roles in primer.lineup if _is_allowed(member, spec)]
    names = {member.name for member, _ in lineup}
    unassigned = [member for member in spec.instruments if member.name not in names]
    if _collect_roles(lineup) <= {"melody"} and len(unassigned) > 1 and not spec.lead:
        # The requested instruments are the whole accompaniment; a placeholder takes the melody.
        placeholder = INSTRUMENTS["vocal"]
        lineup += assign_roles([placeholder, *unassigned], placeholder)[1:]
        unassigned = []
    for instrument in unassigned:
        can_lead = "melody" not in _collect_roles(lineup) and "line" in instrument.kind
        if instrument == spec.lead or can_lead:
            lineup = [
                (member, other_roles)
                for member, roles in lineup
                if (other_roles := [role for role in roles if role != "melody"])
            ]
            lineup.append((instrument, ["melody"]))
        else:
            lineup.append((instrument, [get_supporting_role(instrument)]))
    assigned_roles = _collect_roles(lineup)
    missing_roles = [] if "melody" in assigned_roles else ["melody"]
    if not assigned_roles & {"harmony", "pad"}:
        missing_roles.append("harmony")
    fallbacks = [INSTRUMENTS[name] for name in _PRIMER_FALLBACKS]
    fallbacks = [fallback for fallback in fallbacks if _is_allowed(fallback, spec)]
    if missing_roles and fallbacks:
        lineup.append((fallbacks[0], missing_roles))
    return lineup


def assign_roles(instruments: Sequence[Instrument], lead: Instrument | None) -> Lineup:
    """Assign the melody to one of `instruments`, and bass and harmony to any that suit them."""
    lineup: Lineup = [(item, ["drums"] if item.kind == "drums" else []) for item in instruments]

    def find_unassigned(*kinds: str) -> Lineup:
        return [(item, roles) for item, roles in lineup if not roles and item.kind in kinds]

    pitched = find_unassigned("line", "low line", "chords", "pad", "bass")
    if not pitched:
        return lineup
    leader, leader_roles = max(
        pitched, key=lambda entry: (entry[0] == lead, entry[0].melody_priority)
    )
    has_only_drums = len(pitched) == 1 < len(instruments) and lead is None
    if not (leader.kind == "bass" and has_only_drums):
        leader_roles.append("melody")
    low_lines = sorted(find_unassigned("low line"), key=lambda entry: entry[0].min_pitch)
    if basses := find_unassigned("bass") or low_lines:
        basses[0][1].append("bass")
    chordal = sorted(find_unassigned("chords"), key=lambda entry: -entry[0].max_polyphony)
    for rank, (_, roles) in enumerate(chordal):
        roles.append("harmony" if rank < MAX_HARMONY_VOICES else "counter")
    if not chordal and leader.kind == "chords":
        leader_roles.append("harmony")
    for _, roles in find_unassigned("pad"):
        roles.append("pad")
    if leader.kind == "pad" and not _collect_roles(lineup) & {"harmony", "pad"}:
        leader_roles.append("pad")
    needs_inner_voices = "harmony" not in _collect_roles(lineup)
    for rank, (_, roles) in enumerate(find_unassigned("line", "low line", "bass")):
        is_inner_voice = needs_inner_voices and rank < MAX_HARMONY_VOICES
        roles.append("harmony" if is_inner_voice else ("counter", "pad")[rank % 2])
    pads = [roles for item, roles in pitched if item.kind == "pad"]
    if pads and not _collect_roles(lineup) & {"bass", "harmony"}:
        pads[0].append("bass")
    return lineup


def _remove_melody_role(lineup: Lineup, spec: GenerationSpec) -> Lineup:
    """Remove melody-only players from `lineup`, unless they were requested or play alone."""
    names = {instrument.name for instrument in spec.instruments}
    return [
        (item, [role for role in roles if role != "melody"] or [get_supporting_role(item)])
        for item, roles in lineup
        if roles != ["melody"] or item.name in names or len(lineup) == 1
    ]


def _choose_programs(
    decoder: PlannerDecoder, lineup: Lineup, spec: GenerationSpec, minor: int
) -> list[Player]:
    """Feed `lineup` to `decoder` and sample a General MIDI program for each player."""
    programs: dict[int, int] = {}
    voices = [(role, index) for index, (_, roles) in enumerate(lineup) for role in roles]
    for role, index in sorted(voices, key=lambda voice: ROLES.index(voice[0])):
        decoder.sample_value(PlannerQuery("role", minor), [ROLES.index(role)])
        candidates = _list_programs(lineup[index][0], role, spec, is_solo=len(lineup) == 1)
        candidates = {programs[index]} if index in programs else candidates
        program = decoder.sample_value(
            PlannerQuery("program", minor, ROLES.index(role)),
            [candidate % DRUM_KIT_PROGRAM for candidate in candidates],
        )
        programs[index] = DRUM_KIT_PROGRAM if DRUM_KIT_PROGRAM in candidates else program
    decoder.sample_value(PlannerQuery("role", minor), [END_OF_VOICES])
    return [
        Player(instrument, programs[index], tuple(roles))
        for index, (instrument, roles) in enumerate(lineup)
    ]


def _list_programs(
    instrument: Instrument, role: str, spec: GenerationSpec, is_solo: bool
) -> set[int]:
    """List the programs of `instrument`, narrowed by each preference that leaves any."""
    candidates = set(instrument.programs) - spec.banned_programs
    groove = get_groove(spec)
    preferences = [candidates - spec.style.unsuited_programs]
    if is_solo and not spec.style.band:
        preferences.append(set(INSTRUMENTS["acoustic guitar"].family_programs))
    for roles in ([role], ROLES):
        listed = groove.list_instruments(roles)
        preferences.append({program for item in listed for program in item.programs})
    for preferred in preferences:
        candidates = candidates & preferred or candidates
    return candidates
