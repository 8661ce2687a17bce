"""Formatting of tool results as sentences, for the built-in interpreter and the command line."""

from collections.abc import Sequence
from itertools import groupby

from descant.tools.base import Result
from descant.utils.text import format_count, format_list

_MAX_LISTED_SECTIONS = 14
_MAX_LISTED_CHORDS = 12
_MAX_LISTED_TAGS = 4
_MAX_LISTED_CHANGES = 8
_MAX_LISTED_UNRECOGNIZED = 3
_CONTROL_TEMPLATES = {
    "key": "{}", "meter": "{}", "tempo": "{} bpm", "bars": "{} bars", "seconds": "{} seconds",
    "instruments": "{}", "without": "no {}", "chords": "the chords {}", "form": "the form {}",
    "artist": "like {}", "loop": "a loop",
}  # fmt: skip


def format_piece_summary(result: Result) -> str:
    minutes, seconds = divmod(round(result["seconds"]), 60)
    is_ensemble = len(result["parts"]) > 1
    names = [
        f"{part['name']} (melody)" if is_ensemble and part["role"] == "melody" else part["name"]
        for part in result["parts"]
    ]
    return (
        f"{minutes}:{seconds:02} in {result['key']}, {result['meter']} at {result['tempo']} bpm, "
        f"{format_count(result['bars'], 'bar')} for {format_list(names)}"
    )


def format_controls(arguments: Result) -> str:
    """Format the controls in the `arguments` of `music_generate`; empty if there are none."""
    phrases = [
        template.format(
            format_list(value, "or" if name == "without" else "and")
            if isinstance(value, list)
            else str(value).removesuffix(".0")
        )
        for name, template in _CONTROL_TEMPLATES.items()
        if (value := arguments.get(name))
    ]
    return f"I understood: {', '.join(phrases)}." if phrases else ""


def format_generate_result(result: Result) -> str:
    form = [section["name"] for section in result["sections"]]
    form_text = ", ".join(form) if len(form) <= _MAX_LISTED_SECTIONS else f"{len(form)} sections"
    style = f" Style: {', '.join(result['tags'])}." if result["tags"] else ""
    return " ".join([
        f"Here is your piece: {format_piece_summary(result)}.{style} Form: {form_text}.",
        *result["why"],
        *result["notices"],
        *(item["reason"] for item in result["unmet"]),
        f"(Piece {result['id']}, seed {result['seed']}.)",
    ])  # fmt: skip


def format_inspect_result(result: Result) -> str:
    lines = [f"It is {format_piece_summary(result)}."]
    if "seed" not in result.get("origin", {}):  # the roles were estimated, and may need correcting
        parts = (f"{part['number']}. {part['name']} ({part['role']})" for part in result["parts"])
        lines.append(f"Parts: {', '.join(parts)}.")
    for section in result["sections"]:
        chords = [chord for chord, _ in groupby(" ".join(section["chords"]).split())]
        first, last = section["bars"]
        if len(chords) > _MAX_LISTED_CHORDS:
            chords[_MAX_LISTED_CHORDS:] = ["…"]
        chord_text = " ".join(chords) or "no chords"
        lines.append(f"Bars {first}–{last}, {section['name']} {section['letter']}: {chord_text}")
    for name in ("tempo", "key", "meter"):
        if len(changes := result[f"{name}_changes"]) > 1 or "end_tempo" in changes[0]:
            phrases = [_format_change(change, name) for change in changes[:_MAX_LISTED_CHANGES]]
            ellipsis = " …" if len(changes) > _MAX_LISTED_CHANGES else ""
            lines.append(f"{name.capitalize()}: {', '.join(phrases)}{ellipsis}.")
    for fragment in result.get("abc", ()):
        lines.append(f"\n{fragment['part']}, bars {fragment['bars']}:\n{fragment['notes']}\n")
    if (seed := result.get("origin", {}).get("seed")) is not None:
        lines.append(f"Its seed is {seed}.")
    if tags := result.get("origin", {}).get("tags"):
        noun = "tags" if len(tags) > 1 else "tag"
        lines.append(f"I composed it to the {noun} {format_list(list(tags))}.")
    return "\n".join([*lines, *result.get("why", ())])


def _format_change(change: Result, name: str) -> str:
    if "end_tempo" in change:
        tempos = f"{change['tempo']:g} to {change['end_tempo']:g}"
        return f"{tempos} over bars {change['bar']}–{change['end_bar']}"
    return f"{str(change[name]).removesuffix('.0')} from bar {change['bar']}"


def format_export_result(result: Result) -> str:
    name, is_zip, _ = result["format"].partition(".zip")
    name = {"mid": "MIDI", "musicxml": "MusicXML"}.get(name, name.upper())
    return (
        f"Here are the stems, as a zip of {name} files." if is_zip else f"Here is the {name} file."
    )


def format_preference(preference: Result) -> str:
    templates = {"piece": "the piece {}", "listener": "what {} likes", "profile": "what {} play"}
    return templates.get(preference["kind"], "{}").format(preference["name"])


def _format_preference_names(preferences: Sequence[Result]) -> str:
    return format_list(
        [
            format_preference(preference) if preference["kind"] == "piece" else preference["name"]
            for preference in preferences
        ]
    )


def format_unknown_names(unknown: Sequence[Result]) -> str:
    sentences = []
    for entry in unknown:
        hint = f"; did you mean {format_list(entry['near'], 'or')}?" if entry["near"] else "."
        sentences.append(f"I do not know {entry['name']!r}{hint}")
        if entry["kept"]:
            sentences.append("I kept the name. What genre are they, or which artist are they like?")
    return " ".join(sentences)


def format_lookup_result(result: Result) -> str:
    lines = []
    if result["tags"]:
        lines.append("Your taste leans to:")
    for tag in result["tags"]:
        causes = [
            format_preference(cause) for cause in tag["because"] if cause["name"] != tag["name"]
        ]
        cause_text = f", from {format_list(causes)}" if causes else ""
        lines.append(f"- {tag['name']} ({tag['weight']:.0%}){cause_text}")
    for key, opening in (
        ("likes", "You like"),
        ("dislikes", "You dislike"),
        ("follows", "You follow"),
    ):
        if result[key]:
            lines.append(f"{opening} {_format_preference_names(result[key])}.")
    if (history := result["history"])["plays"]:
        lines.append(
            f"Your history has {history['plays']:,} plays of {history['artists']:,} artists."
        )
    lines += result["notices"]
    if result["unknown_artists"]:
        names = format_list(result["unknown_artists"], "or")
        lines.append(f"I do not know {names}. Tell me their genre, or an artist they are like.")
    if not lines:
        lines.append("I know nothing of your taste yet. Name some artists or styles that you like.")
    if result["near_profiles"]:
        lines.append(f"You could follow {format_list(result['near_profiles'], 'or')}.")
    for profile in result.get("profiles", ()):
        lines.append(f"- {profile['name']}: {', '.join(profile['artists'])}")
    if result["shares"]:
        lines.append("Others may follow you.")
    return "\n".join(lines)


def format_update_result(result: Result) -> str:
    sentences = ["I erased your taste."] if result["erased"] else []
    for key, template in (
        ("forgotten", "I forgot {}."),
        ("liked", "Noted: you like {}."),
        ("disliked", "Noted: you dislike {}."),
        ("followed", "You now follow {}."),
    ):
        if result[key]:
            sentences.append(template.format(_format_preference_names(result[key])))
    if result["described"]:
        sentences.append(f"Now I know what to make of {format_list(result['described'])}.")
    if report := result.get("import"):
        skipped = ", ".join(
            f"{count:,} {reason}" for reason, count in report["skipped_why"].items()
        )
        unrecognized_names = format_list(report["unrecognised_artists"][:_MAX_LISTED_UNRECOGNIZED])
        sentences.append(
            f"Of {report['rows']:,} rows, I used {report['used']:,}, skipped {report['skipped']:,}"
            + (f" ({skipped})" if skipped else "")
            + f" and did not recognise the artist in {report['unrecognised']:,}"
            + (f" (such as {unrecognized_names})" if unrecognized_names else "")
            + f". Plays that I did not have before: {report['new_plays']:,}."
        )
    sentences += result["notices"]
    if "shares" in result:
        sentences.append(
            f"Others may now follow you as {result['listener']!r}."
            if result["shares"]
            else "Nobody can follow your taste now."
        )
    if result["tags"]:
        tag_names = [tag["name"] for tag in result["tags"][:_MAX_LISTED_TAGS]]
        sentences.append(f"Your taste leans to {format_list(tag_names)}.")
    return " ".join(filter(None, [*sentences, format_unknown_names(result["unknown"])]))


def _format_songs(songs: Sequence[Result]) -> str:
    return "; ".join(f"{song['title']} by {song['artist']}" for song in songs)


def format_query_result(result: Result) -> str:
    tags = ", ".join(f"{tag['name']} ({tag['weight']:.0%})" for tag in result["tags"])
    rows = {
        "Tags": tags,
        "Avoiding": ", ".join(result["avoided"]),
        "Artists named": ", ".join(result["artists"]),
        "Artists that fit": ", ".join(result["near_artists"]),
        "Songs that fit": _format_songs(result["songs"]),
    }
    lines = [f"{name}: {value}." for name, value in rows.items() if value]
    return "\n".join(
        [*(lines or ["I found no style, mood or artist in that."]), *result["notices"]]
    )


def format_recommend_result(result: Result) -> str:
    basis = f"Going by {format_list(result['based_on'])}" if result["based_on"] else ""
    artists = ", ".join(artist["name"] for artist in result["artists"])
    lines = [
        f"{basis or 'With no taste or style to go by, here are favourites of many'}: {artists}."
    ]
    if result["songs"]:
        lines.append(f"Songs: {_format_songs(result['songs'])}.")
    return "\n".join([*lines, *result["notices"]])


def format_amend_result(result: Result) -> str:
    if not result["done"]:
        return " ".join(result["notices"])
    note_count = result["notes_changed"]
    changed = f"{format_count(note_count, 'note')} changed. " if note_count else ""
    return " ".join([
        f"I {format_list(result['done'])}. {changed}It is now {format_piece_summary(result)}.",
        *result["notices"],
        f"(Piece {result['id']}, version {result['version']}.)",
    ])  # fmt: skip


def format_versions_result(result: Result) -> str:
    entries = {entry["version"]: entry["what"] for entry in result["versions"]}
    if result["moved"]:
        return (
            f"You are back at version {result['version']} of {len(entries)}: "
            f"{entries[result['version']]}."
        )
    return "\n".join(
        f"{number}{' (current)' if number == result['version'] else ''}: {description}"
        for number, description in entries.items()
    )


RESULT_FORMATTERS = {
    "music_amend": format_amend_result,
    "music_continue": format_amend_result,
    "music_versions": format_versions_result,
    "music_generate": format_generate_result,
    "music_inspect": format_inspect_result,
    "music_export": format_export_result,
    "music_recommend": format_recommend_result,
    "query_to_graph": format_query_result,
    "ump_lookup": format_lookup_result,
    "ump_update": format_update_result,
}
