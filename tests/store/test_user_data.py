"""Exporting, deleting and erasing a listener's data."""

import io
import json
import random
from pathlib import Path
from zipfile import ZipFile

import pytest
import sqlalchemy as sql
from typer.testing import CliRunner

import descant
from descant.errors import DescantError
from descant.models.taste.listener import Preference
from descant.store.records import Turn
from descant.store.schema import METADATA
from descant.store.store import Store
from descant.store.tastes import TasteChange
from descant.ui.cli import data
from tests.helpers.songs import build_midi_bytes, build_scale
from tests.helpers.stores import GRAPH, MIDI


def populate_owner(store, owner):
    """Some of everything, with the owner's name in all of it."""
    first = store.add_piece(owner, MIDI + owner.encode(), GRAPH, {"file": f"{owner}.mid"})
    store.add_version(first, MIDI + b"second", GRAPH, {})
    store.set_current_version(first.piece_id, 1)
    store.get_or_render(f"synth-r2/{first.piece_id}-v1.wav", f"sound of {owner}".encode)
    store.add_turn(owner, "default", Turn(f"I am {owner}", "", first.piece_id, (first.piece_id,)))
    played = {("artist", f"{owner} band"): [1, 2]}
    liked = [Preference("artist", f"{owner} trio", 1)]
    store.tastes.apply_change(owner, TasteChange(stated=liked, played=played, shares=True))
    return first.piece_id


def find_traces(directory, word):
    files = (path for path in directory.rglob("*") if path.is_file())
    return [path.name for path in files if word.encode() in path.read_bytes() + bytes(path)]


def test_export_contains_one_owner_completely(store):
    piece, _ = populate_owner(store, "adelheid"), populate_owner(store, "boris")
    store.tastes.apply_change("boris", TasteChange(stated=[Preference("listener", "adelheid", 1)]))
    store.write_export("adelheid", file := io.BytesIO())
    contents = {name: ZipFile(file).read(name) for name in ZipFile(file).namelist()}
    assert contents.pop(f"files/synth-r2/{piece}-v1.wav") == b"sound of adelheid"
    assert ZipFile(io.BytesIO(store.export("adelheid"))).namelist() == list(contents)
    assert [contents[f"pieces/{piece}/v{index}.mid"] for index in "12"] == [
        MIDI + b"adelheid",
        MIDI + b"second",
    ]
    facts = json.loads(contents[f"pieces/{piece}/v1.json"])
    assert (facts["origin"], facts["current"]) == ({"file": "adelheid.mid"}, True)
    assert json.loads(contents["conversations.json"])[0]["message"] == "I am adelheid"
    assert json.loads(contents["taste.json"]) == {
        "listener": "adelheid",
        "stated": [
            {
                "kind": "artist",
                "name": "adelheid trio",
                "weight": 1,
                "tags": None,
                "attributes": None,
            }
        ],
        "played": [{"kind": "artist", "name": "adelheid band", "total": 2}],
        "shares": True,
        "followers": 1,
    }
    assert b"boris" not in b"".join(contents.values())


def test_erase_removes_one_owner_and_keeps_the_others(store, tmp_path):
    piece, _ = populate_owner(store, "adelheid"), populate_owner(store, "boris")
    usage = store.compute_usage_bytes("boris")
    store.tastes.apply_change("boris", TasteChange(stated=[Preference("listener", "adelheid", 1)]))
    (store.home / "files" / f".{piece}-v2.wav.0a1b.partial").write_text("adelheid's, cut short")
    assert store.compute_usage_bytes("adelheid") > 2 * len(MIDI) and find_traces(tmp_path, piece)
    store.erase("adelheid")
    assert (store.compute_usage_bytes("adelheid"), store.compute_usage_bytes("boris")) == (0, usage)
    assert find_traces(tmp_path, "adelheid") == find_traces(tmp_path, piece) == []
    assert find_traces(tmp_path, "sound of boris")
    with store._database.begin_write() as connection:
        rows = [connection.execute(sql.select(table)).all() for table in METADATA.sorted_tables]
    assert "adelheid" not in str(rows)


def test_erased_text_leaves_no_copy_in_rebalanced_pages(home):
    rng, store, owners = random.Random(0), Store(), [f"listener{letter}x" for letter in "abcdef"]
    for _ in range(30):
        owner = rng.choice(owners)
        names = [f"{rng.random()}{owner}" * rng.randint(1, 6) for _ in range(60)]
        store.tastes.apply_change(
            owner, TasteChange(stated=[Preference("artist", name, 1) for name in names])
        )
    store.tastes.apply_change(owners[0], TasteChange(erase=True))
    assert find_traces(home, owners[0]) == []
    for owner in owners[1:]:
        store.erase(owner)
        assert find_traces(home, owner) == []


def test_styles_and_file_renderings_belong_to_the_local_owner(home, tmp_path):
    store = Store()
    (tmp_path / "song.mid").write_bytes(build_midi_bytes(build_scale()))
    copy = Path(descant.music_export(tmp_path / "song.mid")["files"]["midi"])
    store.get_style_path("mine").parent.mkdir()
    store.get_style_path("mine").write_text("{}")
    store.erase("ada")
    assert (
        copy.exists()
        and "styles/mine.json" in ZipFile(io.BytesIO(store.export("local"))).namelist()
    )
    store.erase("local")
    assert [path.name for path in home.rglob("*.*")] == ["descant.sqlite"]


def test_deleted_piece_keeps_its_turns_and_rejects_late_writes(store, tmp_path):
    piece, other = populate_owner(store, "ada"), populate_owner(store, "ada")
    first = store.find_version(piece, "ada")
    with pytest.raises(DescantError, match="no piece"):
        store.delete_piece(piece, "bob")

    def render_while_it_is_deleted():
        store.delete_piece(piece, "ada")
        return b"late"

    for late in (
        lambda: store.get_or_render(f"{piece}-v2.wav", render_while_it_is_deleted),
        lambda: store.add_version(first, MIDI, GRAPH, {}),
        lambda: store.set_current_version(piece, 1),
    ):
        with pytest.raises(DescantError, match="has been deleted"):
            late()
    store.add_turn("ada", "default", Turn("late", "", piece, (piece, other)))
    turns = store.load_recent_turns("ada", "default", 5)
    assert [(turn.piece_id, turn.pieces) for turn in turns] == [
        (None, ()),
        (other, (other,)),
        (None, (other,)),
    ]
    assert store.render_cache.list_names() == {f"synth-r2/{other}-v1.wav"}
    store.clear_conversation("ada", "default")
    assert (store.load_recent_turns("ada", "default", 5), len(store.library("ada"))) == ([], 1)


def test_data_commands_list_export_and_erase_only_with_confirmation(tmp_path):
    def run(*words):
        outcome = CliRunner().invoke(data.app, [*map(str, words), "--json"], catch_exceptions=False)
        return json.loads(outcome.stdout)

    piece, other = populate_owner(Store(), "ada"), populate_owner(Store(), "ada")
    assert run("delete", other, "--listener=ada") == {"deleted": other}
    assert [(piece["id"], piece["title"]) for piece in run("list", "--listener=ada")["pieces"]] == [
        (piece, "ada")
    ]
    path = run("export", "--listener=ada", "-o", tmp_path / "ada.zip")["file"]
    assert f"files/synth-r2/{piece}-v1.wav" in ZipFile(path).namelist()
    for words, cause in (
        (["erase", "--listener=ada"], "Nothing was erased"),
        (["erase", "--listener=adda", "--yes"], "Nothing is stored about 'adda'"),
        (["export", "-o", tmp_path / "song.mid"], "is a zip"),
    ):
        with pytest.raises(DescantError, match=cause):
            run(*words)
    assert run("erase", "--listener=ada", "--yes")["pieces"] == 1
    assert Store().compute_usage_bytes("ada") == 0
