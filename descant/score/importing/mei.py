"""The measures, signatures, marks and lyrics of Verovio's MEI, in the order in which they play."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from descant.score import events as midi_events
from descant.score.events import Event
from descant.score.theory import Key, Meter

_XML_ID = "{http://www.w3.org/XML/1998/namespace}id"
#: Verovio appends this to an element's ID in each repeat.
_REPEAT_SUFFIX = re.compile(r"(.*?)(?:-rend(\d+))?")
_METER_UNITS = (1, 2, 4, 8, 16, 32, 64)
_MAX_NUMERATOR = 255


class PlayedMeasure(NamedTuple):
    """One playing of a measure. `key` is at concert pitch."""

    start_tick: int
    end_tick: int
    meter: Meter
    key: Key | None
    element: Element


class Mark(NamedTuple):
    tick: int
    staff: int
    text: str


def list_measures(mei: Element, timemap: list[Any], ticks_per_quarter: int) -> list[PlayedMeasure]:
    written_measures = dict(_iter_written_measures(mei))
    starts = [entry for entry in timemap if "measureOn" in entry]
    ticks = [round(entry["qstamp"] * ticks_per_quarter) for entry in [*starts, timemap[-1]]]
    return [
        PlayedMeasure(start_tick, end_tick, *written_measures[_split_id(entry["measureOn"])[0]])
        for entry, start_tick, end_tick in zip(starts, ticks, ticks[1:], strict=False)
        if start_tick < end_tick
    ]


def _iter_written_measures(mei: Element) -> Iterator[tuple[str, tuple[Meter, Key | None, Element]]]:
    staves = mei.findall(".//{*}staffDef")
    transposing = {staff.get("n") for staff in staves if int(staff.get("trans.semi", 0)) % 12}
    written_keys = {
        signature
        for staff in staves
        if staff.get("n") in transposing or staff.find("{*}clef[@shape='perc']") is not None
        for signature in staff.iterfind("{*}keySig")
    }
    meter, key = Meter(), None
    for element in mei.iter():
        match element.tag.rpartition("}")[2]:
            case "meterSig":
                count = sum(map(int, re.findall(r"\d{1,3}", element.get("count", ""))))
                unit = int(element.get("unit", 0))
                if 0 < count <= _MAX_NUMERATOR and unit in _METER_UNITS:
                    meter = Meter(count, unit)
            case "keySig" if element not in written_keys:
                if signature := re.fullmatch(r"([0-7])([sf]?)", element.get("sig", "")):
                    sharps = -int(signature[1]) if signature[2] == "f" else int(signature[1])
                    key = Key(sharps, element.get("mode") == "minor")
            case "measure":
                yield element.get(_XML_ID, ""), (meter, key, element)


def _split_id(played_id: str) -> tuple[str, int]:
    """Split `played_id` into the written element's ID and the number of this playing."""
    match = _REPEAT_SUFFIX.fullmatch(played_id)
    assert match is not None
    return match[1], int(match[2] or 1)


def group_staves(mei: Element) -> dict[int, list[int]]:
    """Map each staff of a keyboard to all of its staves. A staff's number is its MIDI track."""
    groups: dict[int, list[int]] = {}
    for group in mei.iterfind(".//{*}staffGrp[{*}grpSym]"):
        staves = group.findall("{*}staffDef")
        if all(staff.find("{*}label") is None for staff in staves):
            numbers = [int(staff.get("n", 0)) for staff in staves]
            groups |= dict.fromkeys(numbers, numbers)
    return groups


def list_marks(measures: list[PlayedMeasure], tag: str, ticks_per_quarter: int) -> list[Mark]:
    """List the elements called `tag`, such as "harm" or "dynam", as they are played."""
    marks = []
    for measure in measures:
        for element in measure.element.iterfind(f"{{*}}{tag}"):
            beat_offset = max(float(element.get("tstamp", 1)) - 1, 0)
            offset = round(beat_offset * 4 * ticks_per_quarter / measure.meter.denominator)
            staff = int(element.get("staff", "1").split()[0])
            marks.append(
                Mark(measure.start_tick + offset, staff, "".join(element.itertext()).strip())
            )
    return marks


def build_lyric_events(mei: Element, timemap: list[Any], ticks_per_quarter: int) -> list[Event]:
    """Build an event for each sung syllable. A repeat takes the next verse, if there is one."""
    verses_by_id: dict[str, tuple[int, list[Element]]] = {}
    for staff in mei.iterfind(".//{*}staff"):
        for element in staff.iterfind(".//*[{*}verse]"):
            first_note = next(element.iterfind("{*}note"), element)  # of a chord
            syllables = element.findall("{*}verse/{*}syl")
            verses_by_id[first_note.get(_XML_ID, "")] = int(staff.get("n", 1)), syllables
    events = []
    for entry in timemap:
        for note_id, playing in map(_split_id, entry.get("on", ())):
            track, syllables = verses_by_id.get(note_id, (0, []))
            if syllables:
                syllable = syllables[min(playing, len(syllables)) - 1]
                text = "".join(syllable.itertext()).strip()
                text += "" if syllable.get("wordpos") in ("i", "m") else " "
                tick = round(entry["qstamp"] * ticks_per_quarter)
                events.append(
                    midi_events.build_meta_event(midi_events.LYRIC, text.encode(), tick, track)
                )
    return events
