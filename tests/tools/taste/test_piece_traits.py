"""What liked and disliked pieces, and recent artists, do to the spec of a new piece."""

import pytest

import descant
from descant.models.arranger.selection import apply_groove
from descant.models.taste.catalog import get_catalog
from descant.models.taste.listener import Preference, Taste
from descant.tools.base import Caller
from descant.tools.generate.arguments import GenerateArguments
from descant.tools.generate.feedback import Feedback
from descant.tools.generate.request import resolve_request
from descant.tools.generate.spec_builder import build_spec

SEEDS = range(8)


def build_rated_piece(weight=1, genre="jazz", **traits):
    defaults = {"tempo": 120, "energy": 0, "groove": None, "lead": None}
    return Preference("piece", "0123456789ab", weight, {genre: 1}, defaults | traits)


def build_specs(text, *preferences, **controls):
    taste = Taste(get_catalog(), preferences)
    request = resolve_request(GenerateArguments(text=text, **controls), Feedback())
    requests = (request.model_copy(update={"seed": seed}) for seed in SEEDS)
    return [apply_groove(build_spec(item, taste, Caller(), Feedback())[0]) for item in requests]


def test_tempo_approaches_liked_pieces_and_avoids_disliked_ones():
    for spec in build_specs("jazz", build_rated_piece(tempo=100)):
        assert 88 <= spec.style.tempo[0] < spec.style.tempo[1] <= 112
    for spec in build_specs("jazz", build_rated_piece(-1, tempo=100)):
        assert spec.style.tempo[0] > 115


def test_groove_energy_and_lead_follow_a_liked_piece():
    latin = build_specs("latin", build_rated_piece(genre="latin", groove="reggaeton"))
    assert {spec.style.groove for spec in latin} == {"reggaeton"}
    jazz = build_specs("jazz", build_rated_piece(energy=-1, lead="flute"))
    assert all(spec.is_gentle for spec in jazz)
    assert {spec.lead and spec.lead.name for spec in jazz} == {"flute", None}


def test_lead_is_left_out_after_two_dislikes():
    disliked = build_rated_piece(-1, lead="trumpet")
    assert "trumpet" not in build_specs("jazz", disliked)[0].style.without
    assert "trumpet" in build_specs("jazz", disliked, disliked)[0].style.without


def test_stated_controls_and_other_genres_are_unaffected():
    liked = build_rated_piece(genre="latin", tempo=90, energy=-1, groove="reggaeton", lead="flute")
    for spec in build_specs("salsa", liked, tempo=190, energy=0.9, lead="trumpet"):
        assert (spec.style.groove, spec.tempo, spec.lead.name) == ("salsa", 190, "trumpet")
        assert not spec.is_gentle
    assert build_specs("metal", liked)[0].style == build_specs("metal")[0].style


def test_liked_piece_shapes_the_next_one_and_is_given_as_the_reason():
    controls = {"bars": 2, "audio": False, "seed": 1}
    descant.ump_update(like=descant.music_generate("jazz", tempo=96, **controls)["id"])
    piece = descant.music_generate("jazz", **controls)
    assert 88 <= piece["tempo"] <= 108
    assert "tempo" in piece["why"][-1]


@pytest.mark.parametrize(
    ("artist", "expected_groove"), [("Bad Bunny", "reggaeton"), ("Migos", "trap")]
)
def test_recent_artist_sets_the_groove_of_their_subgenre(artist, expected_groove):
    assert build_specs(f"like {artist}")[0].style.groove == expected_groove
    assert build_specs("", Preference("artist", artist, 1))[0].style.groove == expected_groove
