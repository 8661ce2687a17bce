import os
from importlib.util import find_spec
from pathlib import Path

import pytest

# Test processes share the cores, and torch's and scikit-learn's threads would spin against them.
os.environ.setdefault("OMP_NUM_THREADS", "1")

for name in [name for name in os.environ if name.startswith("DESCANT_")]:
    del os.environ[name]
os.environ.pop("OPENAI_BASE_URL", None)
# Results must not depend on the installed soundfonts, and `descant prepare` must download none.
os.environ["DESCANT_SOUNDFONT"] = str(
    Path(find_spec("pretty_midi").origin).with_name("TimGM6mb.sf2")
)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Give each test its own store."""
    monkeypatch.setenv("DESCANT_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def no_audio(monkeypatch):
    """Make the tools render only MIDI by default."""
    monkeypatch.setattr("descant.tools.piece_loader.get_default_file_types", lambda audio: ("mid",))
