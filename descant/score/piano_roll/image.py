"""A piano roll as a PNG, in seconds, with sections, bar numbers, chords and signature changes."""

import io
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from descant.score.analysis.parser import ensure_parse_graph
from descant.score.instruments import format_part_names, get_program_name
from descant.score.keys import get_key_at_tick
from descant.score.notation.tempo_marks import compute_tempo_marks
from descant.score.piano_roll.data import assign_part_colors
from descant.score.piece import FloatArray, IntArray, Part, Piece

# Sizes and positions are in pixels.
_WIDTH, _LEFT_MARGIN, _RIGHT_MARGIN, _BOTTOM_MARGIN = 1600, 44, 12, 16
_SECTION_Y, _CHANGE_Y, _BAR_NUMBER_Y, _CHORD_Y, _ROLL_TOP = 7, 30, 48, 66, 88
_ROLL_HEIGHT, _DRUM_HEIGHT, _LEGEND_ROW_HEIGHT = 440, 64, 26
_ROLL_BOTTOM = _ROLL_TOP + _ROLL_HEIGHT
_FONT_SIZE, _SMALL_FONT_SIZE = 16, 13
_PADDING, _NOTE_GAP, _SWATCH_SIZE, _LEGEND_GAP = 4, 1.5, 12, 40
_MAX_NUMBERED_BARS, _MIN_DRUM_ROWS, _MAX_NAME_LENGTH = 40, 8, 36
#: The pitch axis always shows at least this range.
_MIN_PITCH_RANGE = (60, 72)
_BACKGROUND, _ALTERNATE_BACKGROUND, _GRID_COLOR = "#14161c", "#1c1f28", "#2b2f3b"
_TEXT_COLOR, _DIM_TEXT_COLOR, _CHANGE_COLOR = "#e8eaf0", "#9096a6", "#8fc9f0"


class _LegendEntry(NamedTuple):
    x: float
    row: int
    label: str


def render_piano_roll(piece: Piece) -> bytes:
    """Render `piece` as a PNG file."""
    painter = _RollPainter(piece)
    painter.draw_sections()
    painter.draw_labels()
    painter.draw_notes()
    painter.draw_legend()
    buffer = io.BytesIO()
    painter.image.save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


def format_changes(piece: Piece) -> dict[int, str]:
    """Describe the first bar's key, meter and tempo, and each later change, by bar index."""
    piece, graph = ensure_parse_graph(piece)
    meters = piece.bars.meters
    first_full_bar = int(piece.bars.has_pickup)
    labels = defaultdict(list)
    for index, key in graph.key_changes.items():
        labels[index].append(str(key))
    labels[0].append(str(meters[first_full_bar]))
    for index in range(first_full_bar + 1, len(meters)):
        if meters[index] != meters[index - 1]:
            labels[index].append(str(meters[index]))
    section_starts = [section.start_bar for section in graph.sections]
    for index, mark in compute_tempo_marks(piece, section_starts).items():
        if mark.quarters_per_minute:
            tempo = mark.quarters_per_minute / meters[max(index, first_full_bar)].quarters_per_beat
            labels[index].append(f"{'about ' if mark.is_approximate else ''}{tempo:.0f} bpm")
        if mark.words:
            labels[index].append(mark.words)
    return {index: ", ".join(words) for index, words in sorted(labels.items())}


class _RollPainter:
    def __init__(self, piece: Piece) -> None:
        self.piece, self.graph = ensure_parse_graph(piece)
        self.font = ImageFont.load_default(_FONT_SIZE)
        self.small_font = ImageFont.load_default(_SMALL_FONT_SIZE)
        self.colors = assign_part_colors(self.graph.roles)
        total_seconds = piece.convert_to_seconds(piece.bars.line_ticks[-1])
        self.pixels_per_second = (_WIDTH - _LEFT_MARGIN - _RIGHT_MARGIN) / total_seconds
        self.line_xs = self._convert_ticks(piece.bars.line_ticks).tolist()
        has_drums = any(part.is_drum for part in piece.parts)
        self.bottom = _ROLL_BOTTOM + (_DRUM_HEIGHT if has_drums else 0)
        self.legend = self._build_legend_entries()
        height = self.bottom + _LEGEND_ROW_HEIGHT * (self.legend[-1].row + 1) + _BOTTOM_MARGIN
        self.image = Image.new("RGB", (_WIDTH, height), _BACKGROUND)
        self.canvas = ImageDraw.Draw(self.image)

    def _convert_ticks(self, ticks: IntArray) -> FloatArray:
        return _LEFT_MARGIN + self.piece.convert_to_seconds(ticks) * self.pixels_per_second

    def _build_legend_entries(self) -> list[_LegendEntry]:
        entries = []
        x, row = float(_LEFT_MARGIN), 0
        names = format_part_names(self.piece)
        for part, name, role in zip(self.piece.parts, names, self.graph.roles, strict=True):
            name = _select_drawable(name, get_program_name(part.program, part.is_drum))
            label = name if name == role else f"{name} ({role})"
            width = self.font.getlength(label) + _LEGEND_GAP
            if x + width > _WIDTH:
                x, row = _LEFT_MARGIN, row + 1
            entries.append(_LegendEntry(x, row, label))
            x += width
        return entries

    def draw_sections(self) -> None:
        for index, section in enumerate(self.graph.sections):
            left, right = self.line_xs[section.start_bar], self.line_xs[section.end_bar]
            if index % 2:
                self.canvas.rectangle((left, _PADDING, right, self.bottom), _ALTERNATE_BACKGROUND)
            name = _select_drawable(section.name, section.kind)
            for label in f"{name} {section.letter}", name, section.letter:
                if self.font.getlength(label) + 2 * _PADDING <= right - left:
                    self.canvas.text((left + _PADDING, _SECTION_Y), label, _TEXT_COLOR, self.font)
                    break

    def draw_labels(self) -> None:
        """Draw the numbered bar lines, the changes of key, meter and tempo, and the chords."""
        piece, bars = self.piece, self.piece.bars
        stride = 2 ** max(int(np.ceil(np.log2(len(bars) / _MAX_NUMBERED_BARS))), 0)
        indices = range(bars.has_pickup, len(bars), stride)
        for index in indices:
            x = self.line_xs[index]
            self.canvas.line((x, _ROLL_TOP - _PADDING, x, self.bottom), _GRID_COLOR)
        numbers = ((self.line_xs[index], str(bars.get_number(index))) for index in indices)
        self._draw_row(numbers, _BAR_NUMBER_Y, _DIM_TEXT_COLOR)
        changes = ((self.line_xs[index], text) for index, text in format_changes(piece).items())
        self._draw_row(changes, _CHANGE_Y, _CHANGE_COLOR)
        spans = self.graph.chords
        xs = self._convert_ticks(np.array([span.start_tick for span in spans])).tolist()
        symbols = (
            span.chord.format_symbol(get_key_at_tick(piece, span.start_tick)) for span in spans
        )
        self._draw_row(zip(xs, symbols, strict=True), _CHORD_Y, _TEXT_COLOR)

    def _draw_row(self, labels: Iterable[tuple[float, str]], y: int, color: str) -> None:
        """Draw each (x, text) of `labels` that does not overlap the one before it."""
        free_x = 0.0
        for x, text in labels:
            if x >= free_x:
                width = self.small_font.getlength(text)
                self.canvas.text(
                    (min(x + _PADDING, _WIDTH - width), y), text, color, self.small_font
                )
                free_x = x + width + _PADDING

    def draw_notes(self) -> None:
        parts = self.piece.parts
        pitched = (part.notes["pitch"] for part in parts if not part.is_drum)
        pitches = np.concatenate([_MIN_PITCH_RANGE, *pitched])
        low, high = int(pitches.min()) - 1, int(pitches.max()) + 1
        row_height = _ROLL_HEIGHT / (high - low + 1)
        for pitch in range(low + -low % 12, high + 1, 12):
            y = _ROLL_BOTTOM - (pitch - low) * row_height
            self.canvas.line((_LEFT_MARGIN, y, self.line_xs[-1], y), _GRID_COLOR)
            position = 2 * _PADDING, y - _SMALL_FONT_SIZE
            self.canvas.text(position, f"C{pitch // 12 - 1}", _DIM_TEXT_COLOR, self.small_font)
        for index in sorted(
            range(len(parts)), key=lambda index: self.graph.roles[index] == "melody"
        ):
            for box in self._compute_note_boxes(parts[index], low, row_height).tolist():
                self.canvas.rectangle(box, self.colors[index])

    def _compute_note_boxes(self, part: Part, low_pitch: int, row_height: float) -> FloatArray:
        """Compute the left, top, right and bottom of each note. Drums have rows of their own."""
        notes = part.notes
        lefts = self._convert_ticks(notes["start"])
        if part.is_drum:
            drum_pitches, rows = np.unique(notes["pitch"], return_inverse=True)
            row_height = (_DRUM_HEIGHT - 2 * _PADDING) / max(len(drum_pitches), _MIN_DRUM_ROWS)
            rights, bottoms = lefts + 1, self.bottom - _PADDING - rows * row_height
        else:
            rights = np.maximum(self._convert_ticks(notes["end"]) - _NOTE_GAP, lefts + 1)
            bottoms = _ROLL_BOTTOM - (notes["pitch"] - low_pitch) * row_height
        return np.stack([lefts, bottoms - max(row_height - _NOTE_GAP, 1), rights, bottoms], 1)

    def draw_legend(self) -> None:
        for color, (x, row, label) in zip(self.colors, self.legend, strict=True):
            y = self.bottom + _LEGEND_ROW_HEIGHT * row + _SWATCH_SIZE
            top = y + _PADDING
            self.canvas.rectangle((x, top, x + _SWATCH_SIZE, top + _SWATCH_SIZE), color)
            self.canvas.text((x + _SWATCH_SIZE + _PADDING, y), label, _TEXT_COLOR, self.font)


def _select_drawable(name: str, fallback: str) -> str:
    """Return `name` if the built-in font, which has little beyond ASCII, can draw it."""
    return name[:_MAX_NAME_LENGTH] if name.isascii() and name.isprintable() else fallback
