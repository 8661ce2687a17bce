"""Recommendations on Last.fm: full ranking of HetRec's artists, with known likes masked.

Every model is scored on the same rows. A user's tags on their held-out artists are left out, as
they leak the labels. Descant is scored through the catalog that it would ship.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from descant.corpus.community import Community, CommunityReader, sort_by_renown
from descant.corpus.wikipedia import GenreRegression, WikipediaGenres
from descant.errors import DescantError
from descant.models.taste.catalog import Catalog
from descant.models.taste.fold_in import LOGIT_SCALE, l2_normalize
from descant.models.taste.graph import Array
from descant.models.taste.listener import Preference, Taste
from descant.utils.text import normalize_name

TrainFunction = Callable[[Community], tuple[Catalog, Callable[[Array], Array]]]
_TOP_K = 20
_EASE_RIDGE = 100  # the best of a few on validation rows
_KNN_SHRINK = 20  # plain cosine favors artists with one fan, and does worse
_HELD_OUT_USER_SHARE = 0.2
_MIN_HELD_OUT_USER_LIKES = 10
_KNOWN_ITEM_COUNT = 3
_HIDDEN_ARTIST_SHARE = 0.1


class _TrainedModel:
    """A trained catalog, queried with the community's artist indices."""

    def __init__(self, community: Community, train: TrainFunction, artist_count: int) -> None:
        self.catalog, self._predict = train(community)
        self.artist_nodes = np.argsort(sort_by_renown(community)[0])[:artist_count]
        self.likes: dict[int, dict[int, float]] = defaultdict(dict)
        for user, artist, _, plays in community.likes:
            self.likes[user][int(self.artist_nodes[artist])] = plays

    def score_embeddings(self, embeddings: Iterable[Array]) -> Array:
        return np.array([self._predict(embedding)[self.artist_nodes] for embedding in embeddings])

    def score_by_history(self, likes: Iterable[Mapping[int, float]]) -> Array:
        """Score by the paper's U1: the cosine to a weighted mean of the history's embeddings."""
        states = self.catalog.states
        means = np.array(
            [np.array(list(user_likes.values())) @ states[list(user_likes)] for user_likes in likes]
        )
        return np.asarray(l2_normalize(means) @ l2_normalize(states[self.artist_nodes]).T)

    def embed_friends(self, community: Community) -> dict[int, list[Array]]:
        embeddings = {user: self.catalog.embed(likes) for user, likes in self.likes.items()}
        followed: dict[int, list[Array]] = defaultdict(list)
        for user, other in community.follows:
            followed[user] += [embeddings[other]] if other in embeddings else []
        return followed


def evaluate_recommendations(
    reader: CommunityReader, wikipedia: WikipediaGenres | None, train: TrainFunction
) -> dict[str, Any]:
    if (test := reader.read_published_test()) is None:
        raise DescantError("This needs HetRec 2011's Last.fm files and SocialLGN's split of them.")
    artist_count = len(reader.hetrec_artists)
    report = {
        "split": _evaluate_split(
            reader.community, set(map(tuple, test.tolist())), artist_count, train
        ),
        "new_listeners": _evaluate_new_listeners(reader.community, artist_count, train),
    }
    if wikipedia:
        report["new_artists"] = evaluate_new_artists(
            reader.community, wikipedia, artist_count, train
        )
    return report


def _build_matrix(pairs: Iterable[tuple[int, int]], user_count: int, artist_count: int) -> Array:
    matrix = np.zeros((user_count, artist_count), np.float32)
    matrix[tuple(np.array(list(pairs)).T)] = 1
    return matrix


def compute_ranking_metrics(
    scores: Array, training_likes: Array, expected: Array
) -> dict[str, float]:
    """Return mean Recall@20 and NDCG@20 of the `expected` likes, masking `training_likes`."""
    rows = np.flatnonzero(expected.any(axis=1))
    scores, expected = np.where(training_likes[rows] > 0, -np.inf, scores[rows]), expected[rows]
    top = np.argpartition(-scores, _TOP_K, axis=1)[:, :_TOP_K]
    top = np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, 1), axis=1), 1)
    hits, counts = np.take_along_axis(expected, top, 1), expected.sum(axis=1).astype(int)
    gains = 1 / np.log2(np.arange(_TOP_K) + 2)
    return {
        "recall": round(float((hits.sum(axis=1) / counts).mean()), 4),
        "ndcg": round(
            float((hits @ gains / gains.cumsum()[counts.clip(max=_TOP_K) - 1]).mean()), 4
        ),
    }


def _compute_ease_scores(likes: Array) -> Array:
    """Score by Steck's closed form, solved in user space, which is the smaller."""
    overlap = likes @ likes.T
    solved = np.linalg.solve(overlap + _EASE_RIDGE * np.eye(len(likes), dtype=np.float32), likes)
    diagonal = (likes * solved).sum(axis=0)
    return np.asarray((overlap @ solved - likes * diagonal) / (1 - diagonal))


def _count_user_tags(community: Community, catalog: Catalog) -> dict[int, Counter[int]]:
    nodes = {tag: catalog.find_tag(tag) for tag in {row.tag for row in community.taggings}}
    tag_counts: dict[int, Counter[int]] = defaultdict(Counter)
    for user, _, _, tag in community.taggings:
        if node := nodes[tag]:
            tag_counts[user][node] += 1
    return tag_counts


def _evaluate_split(
    full_community: Community, test: set[tuple[int, int]], artist_count: int, train: TrainFunction
) -> dict[str, Any]:
    community = replace(
        full_community,
        likes=[like for like in full_community.likes if like[:2] not in test],
        taggings=[row for row in full_community.taggings if row[:2] not in test],
    )
    model, users = _TrainedModel(community, train, artist_count), range(full_community.users)
    training_likes = _build_matrix(
        (like[:2] for like in community.likes), full_community.users, artist_count
    )
    friends, tags = model.embed_friends(community), _count_user_tags(community, model.catalog)
    embed = model.catalog.embed
    scores = {
        "popularity": np.tile(training_likes.sum(axis=0), (full_community.users, 1)),
        "history_average": model.score_by_history(model.likes[user] for user in users),
        "ease": _compute_ease_scores(training_likes),
        "descant_likes_only": model.score_embeddings(embed(model.likes[user]) for user in users),
        "descant": model.score_embeddings(
            embed(model.likes[user] | tags[user], friends[user]) for user in users
        ),
    }
    expected = _build_matrix(test, full_community.users, artist_count)
    return {
        name: compute_ranking_metrics(values, training_likes, expected)
        for name, values in scores.items()
    }


def _evaluate_new_listeners(
    full_community: Community, artist_count: int, train: TrainFunction
) -> dict[str, Any]:
    """Hold a fifth of the users out of training, and embed each from three items of a kind.

    Their tags are those that they used most on artists outside their likes or among the three.
    """
    rng = np.random.default_rng(0)
    all_likes = _build_matrix(
        (like[:2] for like in full_community.likes), full_community.users, artist_count
    )
    new_users = np.flatnonzero(
        (rng.random(full_community.users) < _HELD_OUT_USER_SHARE)
        & (all_likes.sum(axis=1) >= _MIN_HELD_OUT_USER_LIKES)
    )
    held_out_users = set(new_users.tolist())
    community = replace(
        full_community,
        likes=[like for like in full_community.likes if like.user not in held_out_users],
        follows=[pair for pair in full_community.follows if not held_out_users & set(pair)],
        taggings=[row for row in full_community.taggings if row.user not in held_out_users],
    )
    model = _TrainedModel(community, train, artist_count)
    catalog = model.catalog
    known_likes = {
        user: rng.choice(np.flatnonzero(all_likes[user]), _KNOWN_ITEM_COUNT, False).tolist()
        for user in new_users.tolist()
    }
    training_likes = _build_matrix(
        (
            (row, artist)
            for row, user_likes in enumerate(known_likes.values())
            for artist in user_likes
        ),
        len(new_users),
        artist_count,
    )
    usable_taggings = [
        tagging
        for tagging in full_community.taggings
        if tagging.user in held_out_users
        and (
            tagging.artist in known_likes[tagging.user]
            or not all_likes[tagging.user, tagging.artist]
        )
    ]
    tags = _count_user_tags(replace(full_community, taggings=usable_taggings), catalog)
    friends = model.embed_friends(full_community)

    def embed_user(user: int, sources: str) -> Array:
        """`sources` has the paper's letters: A for tags, B for likes and C for follows."""
        stated = []
        followed = {}
        if "B" in sources:
            names = [full_community.artists[artist] for artist in known_likes[user]]
            stated += [Preference("artist", name, 1) for name in names]
        if "A" in sources:
            top_tags = tags[user].most_common(_KNOWN_ITEM_COUNT)
            stated += [Preference("tag", catalog.get_name(tag), 1) for tag, _ in top_tags]
        if "C" in sources:
            known_friends = friends[user][:_KNOWN_ITEM_COUNT]
            followed = {str(index): friend for index, friend in enumerate(known_friends)}
        user_embedding = Taste(catalog, stated, followed=followed).embedding
        return (
            np.zeros(catalog.states.shape[1], np.float32)
            if user_embedding is None
            else user_embedding
        )

    others = np.delete(all_likes, new_users, axis=0)
    columns = others / np.sqrt(others.sum(axis=0) + _KNN_SHRINK)
    scores = {
        "popularity": np.tile(others.sum(axis=0), (len(new_users), 1)),
        "item_knn": training_likes @ columns.T @ columns,
        "Urand": model.score_embeddings(
            l2_normalize(rng.normal(size=(len(new_users), catalog.states.shape[1])))
        ),
        "U1": model.score_by_history(
            dict.fromkeys(model.artist_nodes[user_likes].tolist(), 1.0)
            for user_likes in known_likes.values()
        ),
        **{
            name: model.score_embeddings(embed_user(user, sources) for user in known_likes)
            for name, sources in (("U2A", "A"), ("U2B", "B"), ("U2C", "C"), ("U2D", "ABC"))
        },
    }
    expected = all_likes[new_users] - training_likes
    has_tags_and_friends = np.array([bool(tags[user] and friends[user]) for user in known_likes])
    return {
        "users": len(new_users),
        "users_with_tags_and_friends": int(has_tags_and_friends.sum()),
        **{
            name: {
                "all": compute_ranking_metrics(values, training_likes, expected),
                "with_tags_and_friends": compute_ranking_metrics(
                    values, training_likes, expected * has_tags_and_friends[:, None]
                ),
            }
            for name, values in scores.items()
        },
    }


def evaluate_new_artists(
    full_community: Community, wikipedia: WikipediaGenres, artist_count: int, train: TrainFunction
) -> dict[str, Any]:
    """Hide every like and tag of a tenth of the artists, and rank those with Wikipedia genres.

    The popularity baseline is given the hidden artists' true listener counts; fold-in is not.
    """
    is_hidden = np.random.default_rng(0).random(len(full_community.artists)) < _HIDDEN_ARTIST_SHARE
    community = replace(
        full_community,
        likes=[like for like in full_community.likes if not is_hidden[like.artist]],
        taggings=[row for row in full_community.taggings if not is_hidden[row.artist]],
    )
    model = _TrainedModel(community, train, artist_count)
    hidden_keys = {
        normalize_name(community.artists[artist]) for artist in np.flatnonzero(is_hidden)
    }
    genres_by_key = {normalize_name(name): genres for name, genres in wikipedia.artist_genres}
    visible_rows = [
        row for row in wikipedia.artist_genres if normalize_name(row[0]) not in hidden_keys
    ]
    regression = GenreRegression(wikipedia._replace(artist_genres=visible_rows), model.catalog)
    genres_by_artist = {
        artist: genres
        for artist in np.flatnonzero(is_hidden[:artist_count]).tolist()
        if (genres := genres_by_key.get(normalize_name(community.artists[artist])))
    }
    states, popularity = regression.predict(list(genres_by_artist.values()))
    embeddings = np.zeros((community.users, states.shape[1]))
    for user, likes in model.likes.items():
        embeddings[user] = model.catalog.embed(likes)
    pairs = (like[:2] for like in full_community.likes)
    expected = _build_matrix(pairs, community.users, artist_count)[:, list(genres_by_artist)]
    scores = {
        "popularity": np.tile(expected.sum(axis=0), (community.users, 1)),
        "folded_in": LOGIT_SCALE * embeddings @ states.T + popularity,
    }
    nothing_known = np.zeros_like(expected)
    return {
        "artists": len(genres_by_artist),
        "users": int(expected.any(axis=1).sum()),
        **{
            name: compute_ranking_metrics(values, nothing_known, expected)
            for name, values in scores.items()
        },
    }
