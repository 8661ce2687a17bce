"""Random rewrites and directions, on composed pieces and on real files by held-out artists."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.random import Generator

from descant.corpus.songs import Song
from descant.errors import DescantError
from descant.evaluation.midi_files import extract_contents
from descant.evaluation.music.classifiers import TagClassifier
from descant.evaluation.music.excerpts import analyze_midi, sample_excerpt
from descant.evaluation.music.reference import ReferenceCorpus
from descant.evaluation.music.report import STYLES
from descant.models.representation.quantize import quantize_piece
from descant.score.analysis.frames import compute_beat_positions
from descant.score.edits.controllers import is_bend
from descant.score.edits.parts import canonicalize_piece
from descant.score.edits.scope import Scope, get_parse_graph
from descant.score.edits.splicing import splice_bars
from descant.score.midi import decode_midi, encode_midi
from descant.score.piece import NoteArray, Part, Piece
from descant.store.store import Store
from descant.tools.amend.tool import music_amend
from descant.tools.base import Caller
from descant.tools.generate.tool import music_generate
from descant.tools.piece_loader import load_piece, save_imported_piece
from descant.tools.taste.update import ump_update
from descant.utils.progress_bar import track_progress

type NoteRows = list[tuple[Any, ...]]

_TEMPERATURES = (0, 0.1, 0.3, 0.6, 1, 2)
_PITCHED_REQUESTS: tuple[dict[str, Any], ...] = ({"only": "pitch"}, {"direction": "higher"})
_REQUESTS: tuple[dict[str, Any], ...] = (
    {}, {}, {"temperature": 0.1}, {"temperature": 0.5}, {"temperature": 2}, {"only": "rhythm"},
    {"direction": "calmer"}, {"direction": "busier"}, {"direction": "simpler"},
    {"direction": "softer"},
)  # fmt: skip
_LIKED_GENRE = "jazz"
_AMENDMENTS_PER_PIECE = 10
_MIN_FILE_BARS, _GENERATED_BARS = 24, 32
_MIN_SCOPE_NOTES = 12
#: The choices for a scope's bars and parts; the first is for a scope of every part.
_FULL_BAR_COUNTS, _BAR_COUNTS, _PART_COUNTS = (4, 8), (1, 2, 4, 8, 8), (1, 1, 2, None)
_MAJOR_DEGREES, _MINOR_DEGREES = (4, 9), (3, 8)  # semitones above the tonic
_VALENCE_PER_OCTAVE = 0.1
_SWUNG_PHASE_RANGE = (0.58, 0.72)
_EXCERPT_LEAD_BARS = 8


def _get_part_key(part: Part) -> tuple[int, int, int]:
    return part.track, part.channel, part.program


@dataclass(frozen=True)
class AmendmentTrial:
    """The stored piece `name`, and a scope of one span in which it has notes."""

    name: str
    piece: Piece
    scope: Scope

    @property
    def arguments(self) -> dict[str, Any]:
        bars = [self.piece.bars.get_number(self.scope.bars[index]) for index in (0, -1)]
        parts = (
            []
            if self.scope.has_every_part(self.piece)
            else [part_index + 1 for part_index in self.scope.parts]
        )
        return {"piece": self.name, "bars": bars, "parts": parts, "audio": False}

    def partition_notes(self, version: Piece) -> tuple[NoteRows, NoteRows]:
        """Return the notes of `version` that are inside the scope, and those outside it."""
        scope_keys = {_get_part_key(self.piece.parts[index]) for index in self.scope.parts}
        inside_rows: NoteRows = []
        outside_rows: NoteRows = []
        for part in version.parts:
            mask = self.scope.contains_onsets(self.piece, part.notes["start"])
            mask &= _get_part_key(part) in scope_keys
            for rows, notes in ((inside_rows, part.notes[mask]), (outside_rows, part.notes[~mask])):
                values = notes[["start", "end", "pitch", "velocity"]].tolist()
                rows += [(*_get_part_key(part), part.name, *note) for note in values]
        return sorted(inside_rows), sorted(outside_rows)

    def select_notes(self, version: Piece, is_pitched_only: bool = False) -> NoteArray:
        """Return the notes of every part of `version` in the scope's bars."""
        parts = [part for part in version.parts if not (is_pitched_only and part.is_drum)]
        notes = np.concatenate([part.notes for part in parts])
        return notes[self.scope.contains_onsets(self.piece, notes["start"])]


def _compute_valence(trial: AmendmentTrial, version: Piece) -> float:
    """Return the share of major thirds and sixths less that of minor ones, plus some for height."""
    pitches = trial.select_notes(version, is_pitched_only=True)["pitch"]
    tonic = get_parse_graph(trial.piece).get_key_at_bar(trial.scope.bars[0]).tonic
    degrees = (pitches - tonic) % 12
    mode = np.isin(degrees, _MAJOR_DEGREES).mean() - np.isin(degrees, _MINOR_DEGREES).mean()
    return float(mode + _VALENCE_PER_OCTAVE * pitches.mean() / 12)


def _compute_swing_share(trial: AmendmentTrial, version: Piece) -> float:
    phases = compute_beat_positions(trial.piece, trial.select_notes(version)["start"]) % 1
    return float(np.mean((phases > _SWUNG_PHASE_RANGE[0]) & (phases < _SWUNG_PHASE_RANGE[1])))


def _predict_liked_probability(
    classifier: TagClassifier, trial: AmendmentTrial, version: Piece
) -> float:
    excerpt = canonicalize_piece(splice_bars(version, trial.scope.spans))
    score = quantize_piece(excerpt, get_parse_graph(excerpt))
    samples = [sample_excerpt(score, np.random.default_rng(0))]
    return float(classifier.predict_probabilities(samples, _LIKED_GENRE)[0])


#: What each direction should raise.
_MEASURES: dict[str, Callable[[AmendmentTrial, Piece], Any]] = {
    "calmer": lambda trial, version: -trial.select_notes(version)["velocity"].sum(),
    "busier": lambda trial, version: len(trial.select_notes(version)),
    "simpler": lambda trial, version: -len(trial.select_notes(version)),
    "happier": _compute_valence,
    "sadder": lambda trial, version: -_compute_valence(trial, version),
    "higher": lambda trial, version: trial.select_notes(version, True)["pitch"].mean(),
    "louder": lambda trial, version: trial.select_notes(version)["velocity"].mean(),
    "swung": _compute_swing_share,
}


@dataclass(frozen=True)
class _Experiment:
    names: list[str]
    caller: Caller
    seed: int

    def sample_trial(self, index: int, has_every_part: bool = False) -> AmendmentTrial:
        rng = np.random.default_rng([self.seed, index, has_every_part])
        name = self.names[index % len(self.names)]
        piece = load_piece(name, self.caller).piece
        while True:
            bar_count = int(rng.choice(_FULL_BAR_COUNTS if has_every_part else _BAR_COUNTS))
            start_bar = int(rng.integers(len(piece.bars) - bar_count + 1))
            scope = Scope(((start_bar, start_bar + bar_count),), tuple(range(len(piece.parts))))
            if not has_every_part:
                part_count = _PART_COUNTS[rng.integers(len(_PART_COUNTS))]
                indices = rng.permutation(scope.list_sounding_parts(piece))[:part_count]
                scope = scope.replace_parts(sorted(indices.tolist()))
            if (
                sum(len(scope.select_notes(piece, part_index)) for part_index in scope.parts)
                >= _MIN_SCOPE_NOTES
            ):
                return AmendmentTrial(name, piece, scope)

    def run_amendment(self, trial: AmendmentTrial, request: dict[str, Any]) -> Piece | None:
        """Return the amended piece, or None if the request was refused."""
        arguments = trial.arguments | request | {"seed": self.seed + trial.scope.bars[0]}
        try:
            result = music_amend.run(arguments, self.caller)
        except DescantError:
            return None
        return load_piece(f"{result['id']}@{result['version']}", self.caller).piece


def evaluate_amendments(
    songs: Sequence[Song], corpus: Path, count: int, seed: int
) -> dict[str, Any]:
    """Check the scope of `count` amendments, and each direction and temperature on each piece."""
    rng, reference = np.random.default_rng(seed), ReferenceCorpus(corpus)
    with TemporaryDirectory() as home:
        caller = Caller(store=Store(Path(home)))
        ump_update.run({"like": _LIKED_GENRE}, caller)
        names = _store_pieces(songs, max(count // _AMENDMENTS_PER_PIECE, 2), rng, caller)
        experiment = _Experiment(names, caller, seed)
        return _check_scopes(experiment, count, rng, reference) | {
            "share_changed_by_temperature": _measure_temperatures(experiment),
            "directions": _check_directions(experiment, reference),
        }


def _check_scopes(
    experiment: _Experiment, count: int, rng: Generator, reference: ReferenceCorpus
) -> dict[str, Any]:
    counts = Counter[str]()
    pairs, violations = [], []
    for index in track_progress(range(count), "Amending", count):
        trial = experiment.sample_trial(index)
        is_drums = all(trial.piece.parts[part_index].is_drum for part_index in trial.scope.parts)
        requests = _REQUESTS if is_drums else _REQUESTS + _PITCHED_REQUESTS
        request = requests[rng.integers(len(requests))]
        if not (amended := experiment.run_amendment(trial, request)):
            counts["refused"] += 1
            continue
        old_inside, old_outside = trial.partition_notes(trial.piece)
        new_inside, new_outside = trial.partition_notes(amended)
        # Bends are left out, as those of rewritten notes are removed.
        old_events, new_events = (
            [event for event in extract_contents(version)[1] if not is_bend(event)]
            for version in (trial.piece, amended)
        )
        counts["changed_inside"] += old_inside != new_inside
        if (old_outside, old_events) == (new_outside, new_events):
            counts["unchanged_outside"] += 1
        else:
            origin = load_piece(trial.name, experiment.caller).origin
            violations.append(trial.arguments | request | {"piece": origin})
        pairs.append((trial, amended))
    return {
        "amendments": count,
        **counts,
        "changed_outside": violations,
        "passed_by_the_critic": _compute_critic_pass_rates(pairs, reference),
    }


def _measure_temperatures(experiment: _Experiment) -> dict[float, dict[str, float]]:
    shares = defaultdict(list)
    for trial in map(experiment.sample_trial, range(len(experiment.names))):
        old_notes = set(trial.partition_notes(trial.piece)[0])
        for temperature in _TEMPERATURES:
            amended = experiment.run_amendment(trial, {"temperature": temperature}) or trial.piece
            changed_notes = old_notes.difference(trial.partition_notes(amended)[0])
            shares[temperature].append(len(changed_notes) / len(old_notes))
    return {
        temperature: {"mean": round(float(np.mean(values)), 3), "most": round(max(values), 3)}
        for temperature, values in shares.items()
    }


def _check_directions(experiment: _Experiment, reference: ReferenceCorpus) -> dict[str, Any]:
    measures = _MEASURES | {"my taste": partial(_predict_liked_probability, reference.genres)}
    trials = [experiment.sample_trial(index, True) for index in range(len(experiment.names))]
    results = {}
    for direction, measure in measures.items():
        results[direction] = counts = {"right": 0, "wrong": 0, "refused": 0}
        for trial in trials:
            if amended := experiment.run_amendment(trial, {"direction": direction}):
                is_right = measure(trial, amended) > measure(trial, trial.piece)
                counts["right" if is_right else "wrong"] += 1
            else:
                counts["refused"] += 1
    return results


def _store_pieces(songs: Sequence[Song], count: int, rng: Generator, caller: Caller) -> list[str]:
    """Store `count` pieces, alternately generated and real, and return their names."""
    held_out = [
        song for song in songs if song.split != "train" and song.path.parent.name != song.path.stem
    ]
    held_out.sort(key=lambda song: (song.artist, song.path.name))  # independent of the directory
    piece_ids: list[str] = []
    for index in rng.permutation(len(held_out)).tolist():
        path = held_out[index].path
        with suppress(DescantError):  # an unreadable file is skipped
            piece = decode_midi(path.read_bytes())
            if len(piece.bars) >= _MIN_FILE_BARS:
                request = {"text": str(rng.choice(STYLES)), "bars": _GENERATED_BARS, "seed": index}
                piece_ids += [
                    music_generate.run(request | {"taste": False, "audio": False}, caller)["id"],
                    save_imported_piece(piece, path.name, caller.owner, caller.store).piece_id,
                ]
        if len(piece_ids) >= count:
            return [f"{piece_id}@1" for piece_id in piece_ids]
    raise DescantError(
        f"Those directories have {len(piece_ids) // 2} usable files by held-out artists; "
        f"{count} pieces need {count // 2}."
    )


def _compute_critic_pass_rates(
    pairs: list[tuple[AmendmentTrial, Piece]], reference: ReferenceCorpus
) -> dict[str, float]:
    """Judge the same excerpt, which contains the amended bars, before and after."""
    rng = np.random.default_rng(0)
    excerpt_pairs = []
    for trial, amended in pairs:
        start_bar = trial.scope.bars[0] - _EXCERPT_LEAD_BARS
        with suppress(DescantError):  # a file that the corpus would reject has no verdict
            scores = [analyze_midi(encode_midi(version)) for version in (trial.piece, amended)]
            excerpt_pairs.append([sample_excerpt(score, rng, start_bar) for score in scores])
    critic = reference.critics["critic"]
    return {
        "pairs": len(excerpt_pairs),
        "original": critic.compute_pass_rate([pair[0] for pair in excerpt_pairs]),
        "amended": critic.compute_pass_rate([pair[1] for pair in excerpt_pairs]),
    }
