"""A script that converts `score.musicxml` in the working directory with Verovio.

It writes `score.mid`, `score.mei` and `timemap.json`, with repeats played out.
"""

import base64
import json
from pathlib import Path

import verovio


def convert_score() -> None:
    verovio.enableLog(verovio.LOG_OFF)
    toolkit = verovio.toolkit()
    toolkit.setOptions({"inputFrom": "musicxml", "breaks": "none", "midiNoCue": True})
    if not toolkit.loadFile("score.musicxml"):
        raise SystemExit(1)
    Path("score.mid").write_bytes(base64.b64decode(toolkit.renderToMIDI()))
    Path("score.mei").write_text(toolkit.getMEI(), "utf-8")
    timemap = toolkit.renderToTimemap({"includeMeasures": True, "includeRests": True})
    Path("timemap.json").write_text(json.dumps(timemap), "utf-8")


if __name__ == "__main__":
    convert_score()
