"""A served page, and sessions that drive it in headless Chromium."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

TIMEOUT_MILLISECONDS = 90_000
PHONE = {"viewport": {"width": 375, "height": 740}, "has_touch": True, "is_mobile": True}
expect.set_options(timeout=TIMEOUT_MILLISECONDS)
_MAX_TAB_PRESSES = 200
_PLAYING_AUDIO = "[...document.querySelectorAll('#viewer audio')].find(audio => !audio.paused)"


class PageServer:
    """A public `descant serve`, on which each cookie is an owner, with only Python on its PATH."""

    def __init__(self, home):
        self.home = home
        self.url = "http://127.0.0.1:0"

    def start(self):
        bin_directory = Path(sys.executable).parent
        port = self.url.rpartition(":")[2]
        command = [bin_directory / "descant", "serve", "--port", port, "--json"]
        env = os.environ | {
            "DESCANT_HOME": str(self.home),
            "DESCANT_LLM": "",
            "DESCANT_HOSTS": "localhost",
            "DESCANT_RATE": "1000",
            "PATH": str(bin_directory),
        }
        self.process = subprocess.Popen(command, env=env, stdout=subprocess.PIPE)
        self.url = json.loads(self.process.stdout.readline())["url"]

    def stop(self):
        self.process.terminate()
        self.process.communicate()


def launch_browser(playwright):
    names = ("chromium", "chromium-browser", "google-chrome")
    return playwright.chromium.launch(
        executable_path=next(filter(None, map(shutil.which, names)), None)
    )


class BrowserSession:
    """A browser context with its own cookies, which records requests and script errors."""

    def __init__(self, browser, server, **options):
        context = browser.new_context(base_url=server.url, reduced_motion="reduce", **options)
        self.page = page = context.new_page()
        self.requested_urls = []
        self.errors = []
        self.accepts_dialogs = True
        page.set_default_timeout(TIMEOUT_MILLISECONDS)
        page.on("request", lambda request: self.requested_urls.append(request.url))
        page.on("pageerror", lambda error: self.errors.append(error))
        page.on(
            "dialog", lambda dialog: dialog.accept() if self.accepts_dialogs else dialog.dismiss()
        )
        self.chat = page.locator("#chat")
        self.header = page.locator("#piece-header")
        self.notice = page.locator(".notice")
        self.selection_chip = page.locator(".selection-chip")
        self.message_box = self.get_textbox("Message")
        page.goto("/")
        expect(self.header).to_contain_text("What would you like to hear?")

    @property
    def piece_id(self):
        return self.page.wait_for_function("location.hash.slice(1)").json_value()

    def get_button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def get_textbox(self, name):
        return self.page.get_by_role("textbox", name=name, exact=True)

    def open_tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    def submit_message(self, message):
        self.message_box.fill(message)
        self.page.keyboard.press("Enter")
        expect(self.message_box).to_have_value("")

    def send_message(self, message, expected_reply):
        self.submit_message(message)
        self.wait_for_reply(expected_reply)

    def wait_for_reply(self, expected_reply):
        expect(self.chat.locator(".bot").last).to_contain_text(expected_reply)
        expect(self.page.locator(".working")).to_have_count(0)

    def wait_for_version(self, version):
        """Wait until the roll shows `version` and its audio is loaded."""
        expect(self.page.locator(f"#viewer audio[src$='-v{version}.wav']").first).to_be_attached()
        expect(self.page.locator(".working, .viewer.loading")).to_have_count(0)

    def upload_files(self, files, panel="#attach"):
        """Upload `files`, a mapping of names to bytes."""
        payloads = [
            {"name": name, "mimeType": "application/octet-stream", "buffer": data}
            for name, data in files.items()
        ]
        self.page.locator(f"{panel} input[type=file]").set_input_files(payloads)

    def wait_for_playback(self, url_part):
        """Wait until audio whose URL contains `url_part` is playing, and return its position."""
        get_time = (
            "audio => audio?.src.includes(part) && audio.currentTime > 0.2 && audio.currentTime"
        )
        script = f"part => ({get_time})({_PLAYING_AUDIO})"
        return self.page.wait_for_function(script, arg=url_part, polling=20).json_value()

    def download_link(self, name):
        """Return the suggested file name and the content of the link `name`."""
        with self.page.expect_download() as pending:
            self.page.get_by_role("link", name=name).click()
        return pending.value.suggested_filename, pending.value.path().read_bytes()

    def fetch_midi(self, version):
        return self.page.request.get(f"/files/{self.piece_id}-v{version}.mid").body()

    def fetch_roll(self, version):
        return self.page.request.get(f"/studio/rolls/{self.piece_id}/{version}").json()

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=2)
        self.page.mouse.up()

    def focus_with_tab_key(self, target):
        expect(target).to_be_visible()
        for _ in range(_MAX_TAB_PRESSES):
            if target.evaluate("element => element === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {target} in {_MAX_TAB_PRESSES} presses")
