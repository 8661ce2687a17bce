"""Chord progressions from the idioms of `data/harmony.toml` and from learned phrases."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from descant.models.arranger.forms import load_chart_statistics
from descant.models.arranger.style_data import choose_item, read_table, resolve_entry
from descant.score.analysis.key import KEYS, correlate_key_profiles
from descant.score.theory import Chord, Key

#: The chords of each bar, on the white keys.
type Chart = list[list[Chord]]

_IDIOMS = read_table("harmony.toml")
LEARNED_PROBABILITY = 0.35
CANDIDATE_COUNT = 8
MIN_LEARNED_ROOT_COUNT = 3  # An idiom with sevenths needs two more.
MAX_LEARNED_CHROMATIC_SHARE = 0.15
PERIOD_BARS = 8
#: The seventh chord that a triad becomes in an idiom with sevenths, where it is not dominant.
_MAJOR_SEVENTH_ROOTS = (0, 5)
_TABLES_BY_KIND = {
    "chorus": "choruses",
    "bridge": "bridges",
    "intro": "intros",
    "episode": "episodes",
}


class ProgressionChooser:
    """Chooses the progressions of one piece in C major or A minor."""

    def __init__(
        self, idiom_name: str, is_minor: bool, is_key_stated: bool, rng: Generator
    ) -> None:
        mode = "minor" if is_minor else "major"
        idioms = {name: modes[mode] for name, modes in _IDIOMS.items()}
        self._idiom: dict[str, Any] = resolve_entry(idioms, idiom_name)
        self._key, self._is_key_stated, self._rng = Key(0, is_minor), is_key_stated, rng
        self._chosen: list[Chart] = []
        self._verse_count = 0

    def parse_chart(self, text: str) -> Chart:
        """Parse bars of numerals, whose degrees are those of the major scale in either mode."""
        return [list(map(self._parse_numeral, bar.split())) for bar in text.split("|")]

    def _parse_numeral(self, text: str) -> Chord:
        """Parse a numeral. One after a slash is the degree in the bass, as in "V/VII"."""
        major_key = Key.from_tonic(self._key.tonic, False)
        chord, *basses = (Chord.from_numeral(part, major_key) for part in text.split("/"))
        return replace(chord, bass=basses[0].root) if basses else chord

    def choose_link(self, target: Chord) -> list[Chord]:
        """Choose the chords, if any, that lead from the tonic to the root of `target`."""
        for numeral, links in self._idiom.get("links", {}).items():
            if self._parse_numeral(numeral).root == target.root:
                return self.parse_chart(choose_item(links, self._rng))[0]
        return []

    def choose_ending(self, is_loop: bool) -> Chart:
        """Choose the last bars: a cadence and the tonic or, in a loop, only what leads back."""
        cadence = self.parse_chart(choose_item(self._idiom["cadences"], self._rng))
        if is_loop:
            return [] if self._idiom.get("is_loop") else cadence
        return cadence + self.parse_chart(self._idiom["tonic"])

    def choose_theme(self, kind: str, bar_count: int) -> Chart:
        """Choose `bar_count` bars for a new section of `kind`, unlike the earlier themes."""
        table = _TABLES_BY_KIND.get(kind, "themes")
        if kind == "verse":  # Every second theme of this kind is a contrasting one.
            table = ("themes", "bridges")[self._verse_count % 2]
            self._verse_count += 1
        if table not in self._idiom:
            table = "bridges" if kind == "chorus" and "bridges" in self._idiom else "themes"
        if kind == "intro" and table == "intros":
            return _fit_chart(
                self.parse_chart(choose_item(self._idiom[table], self._rng)), bar_count
            )
        if self._idiom.get("is_loop") and kind != "bridge" and table != "intros":
            if self._chosen:
                return _fit_chart(self._chosen[0], bar_count)
            table = "themes"
        charts = [self.parse_chart(text) for text in self._idiom[table]]
        charts = [charts[index] for index in self._rng.permutation(len(charts))]
        is_learned = self._rng.random() < LEARNED_PROBABILITY
        if self._idiom.get("learned") and table == "themes" and is_learned:
            learned = (self._assemble_learned_theme() for _ in range(CANDIDATE_COUNT))
            charts = [*filter(self._is_usable, learned), *charts]
        chart = min(charts, key=self._count_faults)
        self._chosen.append(chart)
        return _fit_chart(chart, bar_count)

    def _count_faults(self, chart: Chart) -> int:
        """Count how many earlier themes `chart` resembles, and whether it blurs a stated key."""
        count = sum((other[0] == chart[0]) + (other[:2] == chart[:2]) for other in self._chosen)
        if self._is_key_stated:
            roots = [bar[0].root for bar in chart]
            count += 3 * (_estimate_key(chart) != self._key)
            count += not self._chosen and roots[0] != self._key.tonic
            count += 2 * (self._compute_chromatic_share(chart) > MAX_LEARNED_CHROMATIC_SHARE)
        return count

    def _assemble_learned_theme(self) -> Chart:
        """Join an opening phrase and a closing phrase that starts on a chord seen to follow it."""
        phrases = load_chart_statistics()["phrases"][self._idiom["learned"]]
        opening, _, followers = self._choose_row(phrases["openings"])
        closings = [row for row in phrases["closings"] if row[0].split()[0] in followers]
        closing = self._choose_row(closings)[0] if closings else opening
        chart = self.parse_chart(f"{opening} | {closing}")
        if self._idiom.get("has_sevenths"):
            chart = [[_add_seventh(chord) for chord in bar] for bar in chart]
        return chart

    def _choose_row(self, rows: Sequence[list[Any]]) -> list[Any]:
        weights = np.sqrt([row[1] for row in rows])
        return rows[self._rng.choice(len(rows), p=weights / weights.sum())]

    def _is_usable(self, chart: Chart) -> bool:
        """Return whether a learned `chart` starts at home, moves, and ends on a cadence."""
        tonic, has_sevenths = self._key.tonic, self._idiom.get("has_sevenths", False)
        min_root_count = MIN_LEARNED_ROOT_COUNT + (2 if has_sevenths else 0)
        is_plain = self._compute_chromatic_share(chart) <= MAX_LEARNED_CHROMATIC_SHARE
        return (
            chart[0][0].root == tonic
            and chart[0][0].is_minor == self._key.is_minor
            and chart[-1][-1].root in (tonic, (tonic + 7) % 12)
            and len({chord.root for bar in chart for chord in bar}) >= min_root_count
            and (is_plain or has_sevenths)
        )

    def _compute_chromatic_share(self, chart: Chart) -> float:
        """Compute the share of chords with a tone outside the key, a minor key's dominant aside."""
        dominant = (self._key.tonic + 7) % 12
        is_chromatic = [
            chord.root != dominant and not all(map(self._key.contains, chord.pitch_classes))
            for bar in chart
            for chord in bar
        ]
        return float(np.mean(is_chromatic))


def _estimate_key(chart: Chart) -> Key:
    weights = np.zeros(12)
    for bar in chart:
        for chord in bar:
            np.add.at(weights, [chord.root, *chord.pitch_classes], 1 / len(bar))
    return KEYS[int(correlate_key_profiles(weights).argmax())]


def _add_seventh(chord: Chord) -> Chord:
    if chord.quality == "":
        return replace(chord, quality="maj7" if chord.root in _MAJOR_SEVENTH_ROOTS else "7")
    return replace(chord, quality="m7") if chord.quality == "m" else chord


def _fit_chart(chart: Chart, bar_count: int) -> Chart:
    """Repeat or cut `chart` to `bar_count` bars. A period that is cut keeps its cadence."""
    if len(chart) == PERIOD_BARS and PERIOD_BARS // 2 <= bar_count < PERIOD_BARS:
        return [*chart[: bar_count - 2], *chart[-2:]]
    return [chart[index % len(chart)] for index in range(bar_count)]
