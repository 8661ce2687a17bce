"""The exact parser for positions, on a piece of 64 bars of two seconds."""

import pytest

from descant.nlu.errors import UnmetError
from descant.nlu.outline import GENERIC_OUTLINE
from descant.nlu.position_parser import parse_destination, parse_position
from descant.nlu.positions import Position


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("over the whole piece", Position()),
        ("in bars 9-16", Position(bars="9-16")),
        ("measures five through eight", Position(bars="5-8")),
        ("mm. 3, 7 and 9–10", Position(bars="3,7,9-10")),
        ("from bar 17 on", Position(bars="17-end")),
        ("from bar 3 until bar 9", Position(bars="3-9")),
        ("between bars 4 and 8", Position(bars="4-8")),
        ("before bar 11", Position(bars="1-10")),
        ("after 8 bars", Position(bars="9-end")),
        ("the third bar", Position(bars="3")),
        ("the last four bars", Position(bars="last 4")),
        ("in the middle", Position(bars="22-43")),
        ("the second half of the song", Position(bars="second half")),
        ("from halfway", Position(bars="33-end")),
        ("at the start", Position(section="beginning")),
        ("the last bit", Position(section="ending")),
        ("in the choruses", Position(section="chorus")),
        ("verse two", Position(section="verse 2")),
        ("the B section", Position(section="B")),
        ("the first and last chorus", Position(section="first chorus, last chorus")),
        ("until the bridge", Position(section="before bridge")),
        ("from the second verse onwards", Position(section="from second verse")),
        ("the verse after the chorus", Position(section="verse after chorus")),
        ("the last 2 bars of each verse", Position(section="last 2 bars of verse")),
        ("at the end of the bridge", Position(section="end of bridge")),
        ("just before the chorus", Position(bars="7-8")),
        ("at exactly 0:31", Position(instants=(31,))),
        ("at 12, 20 and 31.5 seconds", Position(instants=(12, 20, 31.5))),
        ("from 1:00 to 1:20", Position(time="60-80")),
        ("the first 10 seconds", Position(time="0-10")),
        ("the last two minutes", Position(time="last 120")),
        ("after 0:45", Position(time="45-end")),
        ("on beat 4 of bar 12", Position(bars="12", beats="4")),
        ("bar 3, beat 2", Position(bars="3", beats="2")),
        ("the last note of bar 8", Position(bars="8", note="last")),
        ("the first two notes", Position(note="1-2")),
    ],
)
def test_position_is_parsed(text, expected):
    assert parse_position(text, GENERIC_OUTLINE) == expected


@pytest.mark.parametrize("text", ["the squiggly bit", "bar 3 of the moon", "after lunch"])
def test_position_with_an_unknown_word_is_refused(text):
    with pytest.raises(UnmetError, match=text):
        parse_position(text, GENERIC_OUTLINE)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("to the very end", {"after": "end"}),
        ("first", {"after": "start"}),
        ("after bar 4", {"after": "4"}),
        ("in front of the last chorus", {"before": "last chorus"}),
        ("between the verse and the chorus", {"after": "verse"}),
    ],
)
def test_destination_is_parsed(text, expected):
    assert parse_destination(text, GENERIC_OUTLINE) == expected
