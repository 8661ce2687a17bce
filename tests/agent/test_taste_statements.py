"""What the chat stores of a statement of taste."""

import pytest

from descant.errors import DescantError
from descant.nlu.stances import parse_stances
from tests.helpers.interpreter import interpret_calls


def build_update(like="", dislike=""):
    stances = {"like": like, "dislike": dislike}
    return {stance: names.split("|") for stance, names in stances.items() if names}


@pytest.mark.parametrize("has_piece", [False, True])
@pytest.mark.parametrize(
    ("message", "like", "dislike"),
    [
        ("I like everything but metal", "", "metal"),
        ("I like everything except rap", "", "rap"),
        ("I like most things, just not country", "", "country"),
        ("I love jazz apart from bebop", "jazz", "bebop"),
        ("I love all rock but especially Queen", "rock|Queen", ""),
        ("I hate everything except jazz", "jazz", ""),
        ("I listen to nothing but techno", "techno", ""),
        ("I hate metal but not Metallica", "", "metal"),
        ("I'd rather have jazz than metal", "jazz", ""),
        ("I prefer jazz to rock", "jazz", ""),
        ("I like jazz more than rock", "jazz", ""),
        ("I prefer Blur over Oasis", "Blur", ""),
        ("I hate rap more than country", "", "rap"),
        ("there's nothing I hate more than country", "", "country"),
        ("my least favourite genre is country", "", "country"),
        ("I like neither rap nor country", "", "rap|country"),
        ("I not only like jazz but also blues", "jazz|blues", ""),
        ("I love jazz without saxophone", "jazz", ""),
        ("I hate drums in jazz", "", "drums"),
        ("I hate Coldplay because they ripped off Radiohead", "", "Coldplay"),
        ("my wife loves ABBA but I hate them", "", "ABBA"),
        ("my mum hates Slayer but I love them", "Slayer", ""),
        ("my kids love Taylor Swift and so do I", "Taylor Swift", ""),
        ("my dad and I love Pink Floyd", "Pink Floyd", ""),
        ("I like jazz and my wife likes metal", "jazz", ""),
        ("I love Bowie, my wife doesn't", "David Bowie", ""),
        ("I used to hate jazz but now I love it", "jazz", ""),
        ("I like rock, I mean jazz", "jazz", ""),
        ("Slayer sucks, Metallica rules", "Metallica", "Slayer"),
        ("I love jazz I hate metal", "jazz", "metal"),
        ('I like Eagles "no more walks"', "Eagles", ""),
        ("I love jazz, it's not boring", "jazz", ""),
        ("I love metal, I hate when people mock it", "metal", ""),
    ],
)
def test_the_speakers_own_stance_is_stored(message, like, dislike, has_piece):
    assert interpret_calls(message, has_piece) == [("ump_update", build_update(like, dislike))]


@pytest.mark.parametrize(
    "names",
    [
        ["Muse", "Nine Inch Nails"],
        ["Faith No More", "Nine Inch Nails"],
        ["Earth, Wind and Fire"],
        ["Queen", "Earth, Wind and Fire", "Muse"],
        ["Simon and Garfunkel", "Earth, Wind and Fire"],
        ["Florence and the Machine", "No Doubt"],
        ["Panic! at the Disco", "Fall Out Boy"],
        ["Less Than Jake", "Better Than Ezra"],
        ["Muse", "Of Monsters and Men"],
        ["Everything Everything"],
        ["Nothing But Thieves"],
        ["I Hate Everything About You by Three Days Grace"],
    ],
)
@pytest.mark.parametrize("joint", [" and ", ", "])
def test_a_list_of_names_is_kept_whole_and_nothing_is_composed(names, joint):
    assert interpret_calls(f"I love {joint.join(names)}", False) == [
        ("ump_update", {"like": names})
    ]


@pytest.mark.parametrize("has_piece", [False, True])
@pytest.mark.parametrize(
    "message",
    [
        "my brother likes Slayer",
        "my son is obsessed with Drake",
        "Sarah is a big Metallica fan",
        "my wife thinks I like ABBA",
        "forget all my preferences except jazz",
        "forget everything but Radiohead",
        "I used to like Coldplay",
        "I'm not sure I like jazz",
        "I can't say I like Coldplay",
        "do you like Metallica?",
        "I've never heard Radiohead",
        "I like rock less than jazz",
        "I like metal, just kidding",
        "I hate it when jazz has saxophone",
        "I like everything",
        "i like cats",
        "songs like Creep by Radiohead",
        "bluegrass or old gospel?",
    ],
)
def test_what_is_unclear_or_anothers_is_not_stored(message, has_piece):
    assert "ump_update" not in [call.tool for call in interpret_calls(message, has_piece)]


@pytest.mark.parametrize("has_piece", [False, True])
@pytest.mark.parametrize("joint", [", ", ". ", " and ", " so "])
def test_a_request_after_a_dislike_is_composed_and_not_stored(joint, has_piece):
    stored, composed = interpret_calls(f"I can't stand trumpets{joint}make me some jazz", has_piece)
    assert stored.args == build_update(dislike="trumpet")
    assert (composed.tool, composed.args["without"]) == ("music_generate", ["trumpet"])


def test_a_piece_goes_by_what_is_preferred_only():
    assert (
        "rock"
        not in interpret_calls("I prefer jazz to rock, make me something", False)[1].args["text"]
    )


@pytest.mark.parametrize("joint", [". ", ", ", " "])
def test_the_last_of_many_stances_is_stored(joint):
    message = joint.join(["I love jazz"] * 30 + ["I hate Coldplay"])
    assert parse_stances(message) == {"jazz": "like", "Coldplay": "dislike"}


@pytest.mark.parametrize("joint", [". ", ", ", " "])
def test_too_many_stances_are_refused_and_not_cut_short(joint):
    with pytest.raises(DescantError, match="limit of 100 clauses"):
        parse_stances(joint.join(["I love jazz"] * 120))


def test_the_limit_counts_clauses_and_nothing_else():
    assert parse_stances("I hate jazz. " * 100) == {"jazz": "dislike"}
    with pytest.raises(DescantError, match="limit of 100 clauses"):
        parse_stances("I hate jazz. " * 101)
