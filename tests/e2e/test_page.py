"""The page, served by `descant serve` and driven in headless Chromium."""

import io
import json
import re
import zipfile
from itertools import combinations

import pretty_midi
import pytest
import soundfile
from playwright.sync_api import expect, sync_playwright

from tests.helpers.browser import PHONE, BrowserSession, PageServer, launch_browser
from tests.helpers.histories import PLAYS, build_spotify_rows
from tests.helpers.songs import (
    build_band_song,
    build_meta_message,
    build_midi_bytes,
    build_program_change,
    build_scale,
)

pytestmark = pytest.mark.slow
MARKUP = "<img src=x id=injected>${7*7}{{1}}**b**"
#: Measures what the page's Web Audio graph sends to the speakers.
INSTALL_LEVEL_METER = """() => {
    const connect = AudioNode.prototype.connect;
    AudioNode.prototype.connect = function (target) {
        if (target instanceof AudioDestinationNode) {
            const analyser = connect.call(this, new AnalyserNode(this.context));
            const samples = new Float32Array(analyser.fftSize);
            window.getPeak = () => (analyser.getFloatTimeDomainData(samples), Math.max(...samples));
        }
        return connect.call(this, target);
    };
}"""
#: Returns the page coordinates of the leftmost block of the melody's color on the canvas.
FIND_MELODY_NOTE = """canvas => {
    const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
    const pixels = new Uint32Array(data.buffer), box = canvas.getBoundingClientRect();
    for (let x = 8; x < canvas.width; x++) {
        const rows = [...Array(canvas.height).keys()].filter(
            y => pixels[y * canvas.width + x] === 0xff57c8ff);
        if (rows.length) return [box.x + x + 2, box.y + rows[rows.length >> 1]];
    }
}"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = PageServer(tmp_path_factory.mktemp("home"))
    server.start()
    yield server
    server.stop()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield launch_browser(playwright)


@pytest.fixture
def open_session(browser, server):
    """Also checks that no session contacted another host or had a script error."""
    sessions = []

    def create_session(**options):
        sessions.append(BrowserSession(browser, server, **options))
        return sessions[-1]

    yield create_session
    for session in sessions:
        session.page.context.close()
        urls = session.requested_urls
        assert [url for url in urls if not url.startswith((server.url, "data:"))] == []
        assert session.errors == []


def read_notes(midi):
    return {
        track.name: [(round(note.start, 3), note.pitch, note.velocity) for note in track.notes]
        for track in pretty_midi.PrettyMIDI(io.BytesIO(midi)).instruments
    }


def build_melody_midi(name="Tune"):
    messages = build_meta_message("track_name", name=name) + build_program_change(73)
    return build_midi_bytes(messages + build_scale(16))


def build_history(plays=PLAYS):
    return json.dumps(build_spotify_rows(plays)).encode()


def test_example_plays_its_opening_and_then_the_whole_piece(open_session):
    session = open_session()
    page = session.page
    held_routes = []
    page.route("**/studio/rolls/**", lambda route: held_routes.append(route))
    page.get_by_role("button", name="Waltz").click()
    session.wait_for_reply("3/4")
    page.wait_for_function("[...document.querySelectorAll('audio')].some(a => a.currentTime > 1)")
    while not held_routes:
        page.wait_for_timeout(50)
    held_routes[0].continue_()
    assert session.wait_for_playback("-v1.wav") > 1
    expect(session.header.locator("h2")).to_have_text("Waltz for violin and piano")
    assert session.piece_id not in page.locator("#studio").inner_text()
    expect(page.locator(".mixer span")).to_have_text(["violin", "piano"])
    assert page.locator("#viewer canvas").evaluate(FIND_MELODY_NOTE)
    assert page.locator(".playhead").evaluate("line => parseFloat(line.style.translate)") > 0
    boxes = [button.bounding_box() for button in page.locator(".chord-lane button").all()]
    assert len(boxes) > 4
    for left, right in combinations(boxes, 2):
        assert left["y"] != right["y"] or left["x"] + left["width"] <= right["x"] + 0.1


def test_selection_and_compared_version_are_what_gets_edited(open_session):
    session = open_session()
    page = session.page
    session.send_message("8 bars for flute and piano in 4/4 at 60 bpm", "8 bars for flute")
    session.wait_for_playback("-v1.wav")
    box = page.locator("#viewer canvas").bounding_box()
    session.drag(*((box["x"] + box["width"] * bar / 8, box["y"] + 120) for bar in (2.5, 3.5)))
    expect(session.get_textbox("Bars")).to_have_value("3-4")
    page.get_by_role("checkbox", name="piano").check()
    expect(session.selection_chip).to_contain_text("bars 3-4, piano")
    session.get_textbox("What to change").fill("up an octave")
    session.get_button("Apply").click()
    expect(page.locator(".difference")).to_have_text("Bars 3–4 differ from version 1.")
    expect(session.selection_chip).to_be_hidden()
    assert session.wait_for_playback("-v2.wav") >= 8
    first, second = read_notes(session.fetch_midi(1)), read_notes(session.fetch_midi(2))
    assert first["flute"] == second["flute"]
    assert {7.9 <= time < 16 for time, *_ in set(first["piano"]) ^ set(second["piano"])} == {True}

    session.get_button("Hear version 1").click()
    expect(session.selection_chip).to_contain_text("version 1")
    session.get_textbox("Bars").fill("1-2")
    session.send_message("make the flute softer in bars 5-6", "5–6")
    assert read_notes(session.fetch_midi(3))["piano"] == first["piano"]
    session.get_button("Undo").click()
    expect(session.header).to_contain_text("version 1 of 3")
    session.open_tab("Versions")
    session.get_button("Compare with version 2").click()
    session.wait_for_playback("-v2.wav")
    session.get_button("Restore version 2").click()
    expect(session.header).to_contain_text("version 2 of 3")

    session.open_tab("Change")
    session.get_button("Continue 8 bars").click()
    session.wait_for_version(4)
    session.get_textbox("Bars").fill("13-16")
    session.get_button("Undo").click()
    expect(session.get_textbox("Bars")).to_have_value("")


def test_timeline_and_notes_are_edited_by_hand(open_session):
    session = open_session(viewport={"width": 1280, "height": 1000})
    page = session.page
    session.upload_files({"band.mid": build_band_song()})
    session.wait_for_version(1)
    session.get_button("Pause").click()
    original = session.fetch_roll(1)

    page.locator(".chord-lane button").first.click()
    session.get_textbox("Chord").fill("H#x")
    page.keyboard.press("Enter")
    expect(session.notice).to_contain_text("H#x")
    session.get_textbox("Chord").fill("Ebm")
    session.get_textbox("Chord").press("Enter")
    session.wait_for_version(2)
    expect(page.locator(".chord-lane button").first).to_have_text("Ebm")

    edge = page.locator(".section-edge").first.bounding_box()
    bar_width = page.locator(".track").bounding_box()["width"] / len(original["bars"])
    start = (edge["x"] + 7, edge["y"] + 10)
    session.drag(start, (start[0] + 2 * bar_width, start[1]))
    session.wait_for_version(3)
    assert session.fetch_roll(3)["sections"][0]["endBar"] == original["sections"][0]["endBar"] + 2

    page.locator(".section-lane button").nth(1).click()
    energy = float(page.get_by_label("Section energy").input_value())
    assert energy == pytest.approx(session.fetch_roll(3)["sections"][1]["energy"], abs=0.03)
    page.get_by_label("Section energy").fill("0.1")
    session.wait_for_version(4)
    expect(session.chat.locator(".user").last).to_contain_text("to 10%")

    session.get_button("Hit").click()
    bar_count = len(session.fetch_roll(4)["bars"])
    bar_width = page.locator(".track").bounding_box()["width"] / bar_count
    page.locator("#viewer canvas").click(position={"x": 7.3 * bar_width, "y": 150})
    session.wait_for_version(5)
    expect(session.chat.locator(".user").last).to_contain_text("hit at bar 8, beat 2")

    def get_melody(version):
        parts = session.fetch_roll(version)["parts"]
        (part,) = [part for part in parts if part["role"] == "melody"]
        return set(zip(part["starts"], part["pitches"], strict=True))

    session.get_button("Pause").click()
    session.get_button("Notes").click()
    canvas = page.locator("#viewer canvas")
    x, y = canvas.evaluate(FIND_MELODY_NOTE)
    session.drag((x, y), (x, y - 30))
    session.wait_for_version(6)
    ((old_start, old_pitch),) = get_melody(5) - get_melody(6)
    ((new_start, new_pitch),) = get_melody(6) - get_melody(5)
    assert new_start == old_start and new_pitch > old_pitch
    page.mouse.click(*canvas.evaluate(FIND_MELODY_NOTE))
    page.keyboard.press("Delete")
    session.wait_for_version(7)
    assert len(get_melody(6) - get_melody(7)) == 1
    canvas.click(position={"x": 300, "y": 90})
    session.wait_for_version(8)
    assert len(get_melody(8) - get_melody(7)) == 1


def test_mixer_acts_without_the_server_and_survives_an_edit_and_a_reload(open_session):
    session = open_session()
    page = session.page
    page.evaluate(INSTALL_LEVEL_METER)
    with page.expect_response("**/studio/stems/*/1/1"):
        session.upload_files({"band.mid": build_band_song()})
    page.route("**/files/**", lambda route: route.abort())
    page.get_by_label("Position").fill("9")
    session.get_button("Solo bass").click()
    page.wait_for_function("window.getPeak?.() > 0.02")
    assert page.locator("#viewer audio").evaluate_all("all => all.every(audio => audio.muted)")
    page.get_by_label("Volume of bass").fill("0")
    page.wait_for_function("getPeak() < 1e-4")
    page.get_by_label("Volume of bass").fill("0.6")
    page.wait_for_function("getPeak() > 0.005")
    page.unroute("**/files/**")

    session.send_message("make the piano softer", "softer")
    session.wait_for_version(2)
    page.wait_for_function("getPeak() > 0.005")
    page.reload()
    expect(session.get_button("Solo bass")).to_have_attribute("aria-pressed", "true")
    expect(page.get_by_label("Volume of bass")).to_have_value("0.6")


def test_chat_commands_act_on_the_player_and_unmet_requests_are_shown(open_session):
    session = open_session()
    page = session.page
    session.upload_files({"band.mid": build_band_song()})
    session.wait_for_playback("-v1.wav")
    session.send_message("pause", "Paused")
    expect(session.get_button("Play")).to_be_visible()
    session.send_message("mute the drums", "muted")
    expect(session.get_button("Mute drums")).to_have_attribute("aria-pressed", "true")
    session.send_message("loop bars 13-14", "Looping")
    assert 23.9 <= session.wait_for_playback("-v1.wav") <= 28.5
    expect(session.header).not_to_contain_text("version 2")

    session.send_message(json.dumps({"text": "jazz", "bars": 2, "artist": "Zxqy Wvut"}), "Here is")
    expect(page.locator(".unmet")).to_contain_text("Zxqy Wvut")
    session.send_message("more takes", "")
    session.open_tab("Library")
    expect(page.locator("#library")).to_contain_text("Jazz 2")


def test_history_shapes_a_piece_and_erasing_during_a_job_clears_the_page(open_session):
    session = open_session()
    page = session.page
    panel = page.locator("#taste")
    files = {"a.json": build_history(PLAYS[:3]), "b.json": build_history(PLAYS[3:])}
    session.upload_files(files, "#taste")
    expect(panel).to_contain_text("of 7 plays")
    expect(panel.locator(".profile")).to_contain_text("metal")
    expect(panel.locator(".graph")).to_contain_text("Metallica")
    session.get_button("Describe Zxqy Wvut").click()
    session.get_textbox("Genre or similar artist").fill("reggae")
    page.keyboard.press("Enter")
    expect(panel.locator(".profile")).to_contain_text("reggae")
    session.get_button("Remove Zxqy Wvut").click()
    expect(panel).to_contain_text("of 6 plays")

    name_box = session.get_textbox("Artists, songs or styles")
    name_box.fill("Radiohed")
    name_box.press("Enter")
    expect(session.notice).to_contain_text("did you mean Radiohead")
    expect(name_box).to_have_value("Radiohed")
    name_box.fill("Slayer, Angel of Death by Slayer")
    name_box.press("Enter")
    expect(name_box).to_have_value("")
    session.get_button("Remove Slayer").click()
    expect(session.get_button("Remove Slayer")).to_have_count(0)
    expect(panel).to_contain_text("Slayer - Angel")

    session.send_message("something for me, 4 bars", "from your taste")
    session.wait_for_playback("-v1.wav")
    session.header.get_by_role("button", name="Dislike").click()
    expect(session.header.get_by_role("button", name="Dislike", pressed=True)).to_be_visible()
    piece_id = session.piece_id
    session.open_tab("Taste")
    expect(panel).to_contain_text("You dislike")
    with zipfile.ZipFile(io.BytesIO(session.download_link("Download all my data")[1])) as archive:
        assert any(piece_id in name for name in archive.namelist())

    session.submit_message("a 30 minute rock song")
    expect(page.locator(".working")).to_be_visible()
    session.get_button("Erase everything").click()
    expect(session.notice).to_contain_text("are erased")
    expect(session.header).to_contain_text("What would you like to hear?")
    expect(page.locator("#studio")).not_to_contain_text(re.compile("Most played|30 minute"))
    expect(page.locator(".working, .chip.stored")).to_have_count(0)
    assert page.request.get(f"/files/{piece_id}-v1.mid").status == 404


def test_upload_is_accompanied_renamed_and_downloaded_under_its_title(open_session):
    session = open_session()
    page = session.page
    session.upload_files({"other.mid": build_melody_midi(), "my tune.mid": build_melody_midi()})
    expect(session.header).to_contain_text("my tune")
    expect(page.get_by_label("Role of Tune")).to_have_value("melody")
    session.get_button("Add a band").click()
    session.wait_for_version(2)
    part_count = page.locator(".mixer span").count()
    assert part_count > 2

    session.open_tab("Library")
    session.get_button("Rename my tune").click()
    session.get_textbox("Title").fill("Café: one/two")
    page.keyboard.press("Enter")
    expect(session.header).to_contain_text("Café: one/two")
    page.get_by_role("searchbox").fill("cafe")
    expect(page.locator("#library li:visible")).to_have_text([re.compile(r"Café.*\s0:\d\d", re.S)])

    session.open_tab("Download")
    expect(page.locator("#downloads")).to_contain_text("non-commercial")
    file_name, midi = session.download_link("MIDI")
    assert file_name == "Café one two v2.mid"
    assert read_notes(midi)["Tune"] == read_notes(build_melody_midi())["Tune"]
    for name in ("WAV", "FLAC"):
        info = soundfile.info(io.BytesIO(session.download_link(re.compile(f"^{name}"))[1]))
        assert info.format == name and info.duration > 8
    stems = zipfile.ZipFile(io.BytesIO(session.download_link("Stems")[1]))
    assert len(stems.namelist()) == part_count
    assert b"<part-name>Tune" in session.download_link("MusicXML")[1]
    session.open_tab("Sheet")
    page.wait_for_function("document.querySelector('#sheet img')?.naturalWidth > 0")

    session.send_message("as an mp3 please", "MP3 file")
    page.reload()
    assert soundfile.info(io.BytesIO(session.download_link("v2.mp3")[1])).format == "MP3"


def test_two_visitors_see_nothing_of_each_other(open_session):
    first, second = open_session(), open_session()
    first.submit_message("4 bars of solo harp")
    second.submit_message("4 bars of solo tuba")
    first.wait_for_reply("4 bars for harp")
    second.wait_for_reply("4 bars for tuba")
    first.send_message("I like Portishead", "you like Portishead")
    first_id, second_id = first.piece_id, second.piece_id
    second.page.goto(f"/?again#{first_id}")
    expect(second.header).to_contain_text("tuba")
    for tab, expected in (("Taste", "Favourites of many"), ("Library", "Solo tuba")):
        second.open_tab(tab)
        expect(second.page.locator(f"#{tab.lower()}")).to_contain_text(expected)
    assert not re.search("solo harp|Like Portishead|Remove Portishead", second.page.content(), re.I)
    paths = (
        "/files/{}-v1.wav",
        "/studio/rolls/{}/1",
        "/studio/stems/{}/1/0",
        "/studio/sheets/{}/1?first=1&last=4",
    )
    for path in paths:
        assert second.page.request.get(path.format(second_id)).ok
        assert not second.page.request.get(path.format(first_id)).ok
    for request in (
        {"action": "delete", "value": first_id},
        {"action": "save_mixer", "value": first_id},
        {"action": "rename", "value": "Mine", "fields": {"piece": first_id}},
    ):
        assert "no piece" in second.page.request.post("/studio/actions", data=request).text()
    assert first.fetch_midi(1).startswith(b"MThd")
    assert second.page.request.get("/gradio_api/info").json()["named_endpoints"] == {}


def test_markup_stays_text_and_clearing_the_chat_needs_confirmation(open_session):
    session = open_session()
    page = session.page
    session.upload_files({"song.mid": b"not MIDI at all"})
    expect(session.notice).to_contain_text(re.compile("song.mid.*MIDI"))
    session.send_message(f"{MARKUP} at 0 bpm", "0")
    expect(session.chat).to_contain_text(MARKUP)
    session.upload_files({f"{MARKUP}.mid": build_melody_midi(MARKUP)})
    for panel in ("#piece-header", ".mixer", "#roles", ".parts-field"):
        expect(page.locator(panel)).to_contain_text(MARKUP)
    assert page.locator(".mixer span").evaluate("name => name.scrollWidth <= name.clientWidth")
    session.upload_files({"plays.json": build_history([*PLAYS, (MARKUP, *PLAYS[0][1:])])})
    expect(page.locator("#taste")).to_contain_text(MARKUP)
    for tab in ("Library", "Versions", "Sheet"):
        session.open_tab(tab)
    assert page.locator("#injected").count() == 0

    session.accepts_dialogs = False
    session.get_button("Clear the conversation").click()
    session.send_message("I like funk", "you like funk")
    assert "Uploaded plays.json" in session.chat.inner_text()
    session.accepts_dialogs = True
    session.get_button("Clear the conversation").click()
    expect(session.chat).to_contain_text("Name a style")


def test_keyboard_use_stopping_and_the_picked_take(open_session):
    session = open_session()
    page = session.page

    def press(target, key="Enter"):
        session.focus_with_tab_key(target)
        page.keyboard.press(key)

    session.focus_with_tab_key(session.message_box)
    page.keyboard.type("a 30 minute rock song\n")
    press(session.get_button("Stop"))
    session.wait_for_reply("Stopped")
    session.send_message("4 bars for flute and piano at 50 bpm", "4 bars for")
    session.wait_for_playback("-v1.wav")
    press(session.get_button("Pause"), "Space")
    expect(session.get_button("Play")).to_be_focused()
    press(page.get_by_role("checkbox", name="flute"), "Space")
    press(page.get_by_role("slider", name="How much"), "End")
    press(session.get_button("Apply"))
    session.wait_for_version(2)
    session.get_button("More takes").click()
    session.get_button("Take 1").click()
    expect(session.header).to_contain_text("version 2 of 2")
    page.goto("/")
    expect(session.get_button("Take 1")).to_have_attribute("aria-pressed", "true")
    expect(session.get_button("Take 3")).to_be_visible()


def test_phone_layout_and_refusals_through_a_restart(open_session, server):
    session = open_session(**PHONE)
    page = session.page
    session.get_button("Like jazz").click()
    expect(session.get_button("Remove jazz")).to_be_visible()
    session.upload_files({"tune.mid": build_melody_midi()})
    session.wait_for_version(1)
    session.get_textbox("Bars").fill("99")
    session.get_button("Calmer").click()
    expect(session.notice).to_contain_text("no bar 99")
    expect(session.notice).to_be_in_viewport(ratio=1)
    expect(page.locator(".play-button")).to_be_in_viewport(ratio=1)
    session.get_button("OK").click()
    session.get_textbox("Bars").fill("")

    server.stop()
    session.message_box.fill("louder")
    session.get_button("Send").click()
    expect(session.notice).to_contain_text("cannot be reached")
    expect(session.notice).to_be_in_viewport(ratio=1)
    expect(session.message_box).to_have_value("louder")
    server.start()
    session.get_button("OK").click()
    page.get_by_role("checkbox", name="Tune").check()
    session.get_button("Calmer").click()
    expect(session.header).to_contain_text("version 2 of 2")
    page.goto("/")
    expect(session.chat).to_contain_text("Calmer (Tune)")
    list_small_targets = """controls => controls.filter(control => {
        const {width, height} = (control.closest('label') ?? control).getBoundingClientRect();
        return control.checkVisibility({visibilityProperty: true}) && Math.min(width, height) < 43.9
            && !control.closest('[aria-hidden=true]');
    }).map(control => control.outerHTML)"""
    for tab in ("Change", "Versions", "Download", "Taste", "Library"):
        session.open_tab(tab)
        controls = page.locator("#studio :is(button, a, input, select, textarea, summary)")
        assert controls.evaluate_all(list_small_targets) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
