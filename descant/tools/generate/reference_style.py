"""Take the line-up, groove, tempo and mode of the piece that `like` names."""

from dataclasses import replace

from descant.errors import DescantError
from descant.models.arranger.extraction import extract_patterns
from descant.models.generation_spec import MAX_INSTRUMENTS, MAX_TEMPO, MIN_TEMPO, GenerationSpec
from descant.models.presets import StylePreset
from descant.models.representation.quantize import StepGrid, quantize_piece, split_voices
from descant.models.representation.quantized_score import FEELS
from descant.score.analysis.parser import ensure_parse_graph
from descant.score.instruments import build_part_instrument
from descant.score.theory import Meter
from descant.tools.generate.arguments import GenerateArguments
from descant.tools.piece_loader import LoadedPiece

_MIN_PART_NOTE_SHARE = 0.01  # parts with less are effects or stray notes


def apply_reference_style(
    spec: GenerationSpec, arguments: GenerateArguments, reference: LoadedPiece
) -> GenerationSpec:
    """Take the tags, tempo, meter, groove and mode that `spec` leaves open from `reference`."""
    piece, graph = ensure_parse_graph(reference.piece)
    voice_parts = split_voices(piece, graph.roles)
    if not voice_parts:
        raise DescantError("That piece has only sound effects.")
    _, parts, roles = zip(*voice_parts, strict=True)
    score = quantize_piece(
        replace(piece, parts=list(parts)), replace(graph, roles=roles), StepGrid(piece)
    )
    tags = reference.origin.get("tags", {})
    tempo = min(max(round(piece.tempo, 2), MIN_TEMPO), MAX_TEMPO)
    meter = spec.meter or Meter.parse(str(piece.meter))
    style = replace(
        spec.style.merge_over(StylePreset.merge_named(list(tags))),
        tempo=(tempo, tempo),
        mode="minor" if graph.key.is_minor else "major",
        feel=None if piece.meter.is_compound else FEELS[score.feel],
    )
    is_tempo_free = (
        spec.seconds or spec.hit_seconds or any(item.seconds for item in arguments.sections)
    )
    return replace(
        spec,
        tags=tags | spec.tags,
        style=style,
        tempo=spec.tempo or (None if is_tempo_free else tempo),
        key=spec.key or (graph.key if graph.key.church_mode and not arguments.chords else None),
        meter=meter,
        reference_patterns={} if spec.groove else extract_patterns(score),
    )


def apply_reference_lineup(spec: GenerationSpec, reference: LoadedPiece) -> GenerationSpec:
    """Complete an open line-up with the instruments of `reference`, and keep its lead."""
    if not spec.fill_lineup:
        return spec
    piece, graph = ensure_parse_graph(reference.piece)
    part_indices = [index for index, _, _ in split_voices(piece, graph.roles)]
    note_count = sum(len(part.notes) for part in piece.parts)
    instruments = list(spec.instruments)
    lead = spec.lead
    for index in dict.fromkeys(part_indices):
        part = piece.parts[index]
        instrument = build_part_instrument(part)
        is_stray = not part.is_drum and len(part.notes) < _MIN_PART_NOTE_SHARE * note_count
        is_named = instrument.name in {named.name for named in spec.instruments}
        is_second_kit = part.is_drum and instrument in instruments
        if (
            is_stray
            or is_named
            or is_second_kit
            or spec.banned_programs >= set(instrument.programs)
        ):
            continue
        instruments.append(instrument)
        if graph.roles[index] == "melody" and spec.has_melody:
            lead = lead or instrument
    if not instruments:
        return spec
    return replace(
        spec, instruments=tuple(instruments[:MAX_INSTRUMENTS]), fill_lineup=False, lead=lead
    )
