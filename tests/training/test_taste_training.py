"""Training the preference graph on an operator's own community."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import descant
from descant.corpus.community import CommunityReader
from descant.errors import DescantError
from descant.evaluation.taste import compute_ranking_metrics
from descant.training.taste.fitting import load_taste_config
from descant.training.taste.graph import build_graph, split_graph
from descant.training.taste.train import train_catalog, train_for_scoring
from tests.helpers.histories import build_csv

SCENES = ("jazz", "metal", "polka")
QUICK_CONFIG = replace(load_taste_config("default"), steps=30)


@pytest.fixture(scope="module")
def community_directory(tmp_path_factory):
    """Three scenes of thirty users, who like and follow only within their own."""
    root, rng = tmp_path_factory.mktemp("community"), np.random.default_rng(0)
    users = [(f"user {scene} {index}", scene) for scene in SCENES for index in range(30)]
    likes = [
        (user, f"{song} band {index}", "", rng.integers(1, 99))
        for user, song in users
        for index in rng.permutation(12)[:6]
    ]
    likes += [(user, f"{song} band 0", "The Hit", 5) for user, song in users[::5]]
    follows = [(user, f"user {song} {rng.integers(30)}") for user, song in users]
    tags = [(f"{scene} band {index}", scene.title()) for scene in SCENES for index in range(12)]
    (root / "likes.csv").write_bytes(
        build_csv([("User", "Artist", "Title", "Plays"), *likes], delimiter=";")
    )
    (root / "follows.csv").write_bytes(build_csv([("user", "follows"), *follows]))
    (root / "tags.csv").write_bytes(build_csv([("artist", "tag"), *tags]))
    return root


@pytest.mark.parametrize("max_nodes", [100_000, 110])
def test_an_operators_model_learns_their_scenes_and_serves(
    community_directory, tmp_path, monkeypatch, max_nodes
):
    catalog = train_catalog(
        CommunityReader([community_directory]).community,
        replace(QUICK_CONFIG, max_nodes=max_nodes),
    )
    catalog.save(tmp_path / "taste.safetensors")
    assert not any(name.startswith("user") for names in catalog.names for name in names)
    monkeypatch.setenv("DESCANT_TASTE", str(tmp_path))
    descant.ump_update(like="metal band 3")
    picks = descant.music_recommend(count=5)
    assert all(artist["name"].startswith("metal") for artist in picks["artists"])
    assert picks["songs"][0]["artist"] == "metal band 0"
    assert descant.music_generate(bars=1, audio=False)["tags"] == ["metal"]


def test_subgraphs_are_small_overlap_and_hold_every_user(community_directory):
    graph = build_graph(CommunityReader([community_directory]).community).graph
    parts = split_graph(graph, 110)
    users = [set(part.ids[part.starts[3] :]) for part in parts]
    assert len(parts) > 2
    assert all(part.size < 125 for part in parts)
    assert set().union(*users) == set(range(*graph.starts[3:]))
    assert all(len(first & second) >= len(first) / 2 for first, second in pairwise(users))


def test_the_papers_configuration_runs(community_directory):
    paper = load_taste_config("paper")
    assert (paper.layers, paper.heads, paper.learning_rate) == (10, 8, 7e-4)
    catalog, predict = train_for_scoring(
        CommunityReader([community_directory]).community, replace(paper, steps=2)
    )
    scores = predict(catalog.embed({0: 1.0}))
    assert scores.shape == (36,)
    assert np.isfinite(scores).all()


@pytest.mark.parametrize("plays", ["1200", "1.200", "1,200", "1\xa0200"])
def test_plays_are_counts_however_they_are_grouped(tmp_path, plays):
    (tmp_path / "likes.csv").write_text(f"user;artist;plays\na;One;{plays}\n", "utf-8")
    assert CommunityReader([tmp_path]).community.likes[0].plays == 1200


def test_likes_alone_are_enough(tmp_path):
    (tmp_path / "likes.csv").write_text("user,artist\na,One\na,Two\nb,Two\n")
    assert train_catalog(CommunityReader([tmp_path]).community, QUICK_CONFIG).names.artist == [
        "Two",
        "One",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("who,what\na,b\n", "columns user and artist"),
        ("user,artist,plays\na,b,often\n", "plays='often' for a and b is not a count"),
        ("user,artist\na,\n", "has no artist"),
        ("user,artist\n", "no likes"),
    ],
)
def test_a_bad_community_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "likes.csv").write_text(text)
    with pytest.raises(DescantError, match=cause):
        train_catalog(CommunityReader([tmp_path]).community, QUICK_CONFIG)


def test_recall_and_ndcg_mask_what_is_known():
    scores, training_likes, expected = -np.arange(30.0)[None], np.zeros((1, 30)), np.zeros((1, 30))
    training_likes[0, 0] = expected[0, 2] = expected[0, 25] = 1
    ndcg = (1 / np.log2(3)) / (1 + 1 / np.log2(3))
    assert compute_ranking_metrics(scores, training_likes, expected) == {
        "recall": 0.5,
        "ndcg": round(ndcg, 4),
    }
