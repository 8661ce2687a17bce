"""After `descant prepare`, Descant attempts no connection and stores no device identifier."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from huggingface_hub.constants import HF_HOME

SCRIPT = """
import time
import descant
from descant.agent.chat import chat
from descant.ui.server.app import create_app
from descant.ui.server.settings import ServerSettings as Settings

piece = descant.music_generate("jazz for a rainy window", bars=2)
assert not piece["notices"], piece["notices"]
descant.music_amend(piece["id"], text="add a flute")
descant.music_export(piece["id"], format="musicxml")
chat("I love Nina Simone", descant.Caller())
create_app(Settings())
time.sleep(3)  # Telemetry uploads run on background threads.
"""
# Libraries disable their telemetry when they detect CI, so the test passes a user's variables only.
INHERITED_VARIABLES = ("PATH", "PYTHONPATH", "DESCANT_HOME")


@pytest.mark.slow
@pytest.mark.skipif(
    not (shutil.which("strace") or os.environ.get("CI")), reason="needs Linux and strace"
)
def test_composing_attempts_no_connection_and_writes_nothing_to_home(tmp_path):
    user_home, trace_path = tmp_path / "user", tmp_path / "trace"
    user_home.mkdir()
    environment = {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ}
    tracer = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg,sendmmsg"]

    subprocess.run(
        ["unshare", "-rn", *tracer, "-o", trace_path, sys.executable, "-c", SCRIPT],
        env=environment | {"HOME": str(user_home), "HF_HOME": HF_HOME},
        check=True,
    )

    assert re.findall(r".*AF_INET.*", trace_path.read_text()) == []
    assert [path for path in user_home.rglob("*") if path.is_file()] == []
