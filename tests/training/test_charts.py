"""Counting chord phrases and forms."""

import json

import pytest

from descant.errors import DescantError
from descant.training.charts import count_forms, count_phrases


def write_charts(directory, charts):
    for name in ("playlists", "forum"):
        (directory / "ireal-pro" / name / "jams").mkdir(parents=True)
        (directory / "ireal-pro" / name / "meta.csv").write_text("id\n")
    rows = ["id,title,artists,genre,time_signature"]
    for index, (artist, key, symbols) in enumerate(charts):
        rows.append(f'{index},Song {index},{artist},Pop,"(4, 4)"')
        annotations = [
            {"namespace": "key_mode", "data": [{"value": key}]},
            {
                "namespace": "chord_harte",
                "data": [{"value": symbol, "duration": 4} for symbol in symbols.split()],
            },
        ]
        path = directory / f"ireal-pro/forum/jams/{index}.jams"
        path.write_text(json.dumps({"annotations": annotations}))
    (directory / "ireal-pro/forum/meta.csv").write_text("\n".join(rows))


def test_only_phrases_of_three_artists_are_kept(tmp_path):
    shared = [
        ("Ann", "C:major", "C:maj G:7 A:min7 F:maj C:maj"),
        ("Bo", "D:major", "D:maj A:maj B:min G:maj7 D:maj"),
        ("Cy", "F:major", "F:maj C:maj/3 D:min Bb:maj F:maj"),
    ]
    write_charts(tmp_path, shared + [("Di", "C:major", "C:maj E:maj F:maj F:min")] * 4)
    assert count_phrases(tmp_path) == {"pop major": {"openings": [["I | V | vi | IV", 3, ["I"]]]}}


def test_forms_ignore_intros_numbers_and_repeats(tmp_path):
    (tmp_path / "segments").mkdir()
    for name in "abc":
        labels = "0.0 intro\n8 verse\n16 chorus\n24 chorus2\n32 inst\n40 end\n"
        (tmp_path / f"segments/{name}.txt").write_text(labels)
    (tmp_path / "metadata.csv").write_text("File,Artist,Genre\na,A,Pop\nb,B,Rock\nc,C,Pop\n")
    assert count_forms(tmp_path) == {"song": [["verse chorus interlude", 3]], "beat": []}


def test_missing_collection_names_its_file(tmp_path):
    with pytest.raises(DescantError, match=r"Cannot read .*metadata\.csv"):
        count_forms(tmp_path)
