"""`descant evaluate`."""

import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from descant.ui.cli.output import AsJson, create_cli_app, print_result
from descant.ui.cli.workshop import (
    CorpusDirectory,
    DataDirectories,
    MidiDirectories,
    ModelOption,
    OutputPath,
    TasteConfigOption,
    open_directories,
    open_songs,
    require_workshop,
)

Seed = Annotated[int, typer.Option(help="Fixes the sample and the pieces.")]
TrialCount = Annotated[int, typer.Option(min=1, help="Random requests to try.")]

app = create_cli_app("Measure Descant against real songs and listeners.")
app.callback()(require_workshop)


@app.command("taste")
def report_taste(
    directories: DataDirectories, config: TasteConfigOption = "default", as_json: AsJson = False
) -> None:
    """Score recommendations on SocialLGN's split, and for held-out listeners and artists."""
    from descant.corpus.community import CommunityReader
    from descant.corpus.wikipedia import find_wikipedia_genres
    from descant.evaluation.taste import evaluate_recommendations
    from descant.training.taste.fitting import load_taste_config
    from descant.training.taste.train import train_for_scoring

    train = partial(train_for_scoring, config=load_taste_config(config))
    with open_directories(directories) as roots:
        reader = CommunityReader(roots)
        print_result(evaluate_recommendations(reader, find_wikipedia_genres(roots), train), as_json)


@app.command("music")
def report_music(
    corpus: CorpusDirectory,
    each: Annotated[int, typer.Option(min=2, help="Pieces in each style.")] = 10,
    seed: Seed = 0,
    model: ModelOption = "default",
    as_json: AsJson = False,
) -> None:
    """Judge composed pieces against real songs: critics, statistics, genre, mood and copying."""
    from descant.evaluation.music.report import evaluate_music

    print_result(evaluate_music(corpus, model, each, seed), as_json)


@app.command("realism")
def report_realism(
    directories: MidiDirectories,
    count: Annotated[int, typer.Option(min=5, help="Pieces to compose.")] = 120,
    seed: Seed = 0,
    model: ModelOption = "default",
    as_json: AsJson = False,
) -> None:
    """Train a classifier to tell composed pieces from real songs, and name what it goes by."""
    from descant.evaluation.music import discriminator

    print_result(discriminator.evaluate_realism(directories, model, count, seed), as_json)


@app.command("fans")
def report_fans(
    corpus: CorpusDirectory,
    each: Annotated[int, typer.Option(min=1, help="Fans of each genre.")] = 10,
    seed: Seed = 0,
    model: ModelOption = "default",
    as_json: AsJson = False,
) -> None:
    """How often "something for me" gives a fan their genre."""
    from descant.evaluation.music.fans import evaluate_fans

    print_result(evaluate_fans(corpus, model, each, seed), as_json)


@app.command("amendments")
def report_amendments(
    corpus: CorpusDirectory,
    directories: MidiDirectories,
    count: TrialCount = 200,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Check random amendments: their scope, temperature, directions and the critic's verdict."""
    from descant.evaluation.amendments import evaluate_amendments

    with open_songs(directories) as songs:
        print_result(evaluate_amendments(songs, corpus, count, seed), as_json)


@app.command("operations")
def report_operations(
    directories: MidiDirectories,
    count: Annotated[int, typer.Option(min=1, help="Files to edit.")] = 500,
    render: Annotated[int, typer.Option(min=0, help="Files to compare in fluidsynth.")] = 0,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Check a random operation on each file: its postcondition, and all outside its scope."""
    from descant.evaluation.operations.sweep import evaluate_operations

    with open_directories(directories) as roots:
        paths = [path for root in roots for path in root.rglob("*.mid")]
        print_result(evaluate_operations(paths, count, render, seed), as_json)


@app.command("chorales")
def report_chorales(output: OutputPath, seed: Seed = 0, as_json: AsJson = False) -> None:
    """The MusicAOG paper's experiment. Writes its figure and a sampled chorale to a directory."""
    from descant.evaluation.chorales import evaluate_chorales

    print_result(evaluate_chorales(output, seed), as_json)


@app.command("styles")
def report_styles(
    each: Annotated[int, typer.Option(min=1, help="Pieces in each style.")] = 4,
    seed: Seed = 0,
    model: ModelOption = "default",
    as_json: AsJson = False,
) -> None:
    """Check new pieces in each style for the style's defining pattern."""
    from descant.evaluation.styles.report import evaluate_styles

    print_result(evaluate_styles(model, each, seed), as_json)


@app.command("gallery")
def report_gallery(directory: Path, as_json: AsJson = False) -> None:
    """Compose a directory's requests.json, and write a page of the first tries there."""
    from descant.evaluation.gallery import build_gallery

    print_result({"pieces": build_gallery(directory)}, as_json)


@app.command("text")
def report_text(directories: DataDirectories, as_json: AsJson = False) -> None:
    """Score text to tags on MusicCaps, beside the paper's top three by dot product."""
    from descant.evaluation.text import evaluate_text

    with open_directories(directories) as roots:
        print_result(evaluate_text(roots), as_json)


@app.command("beats")
def report_beats(directories: DataDirectories, as_json: AsJson = False) -> None:
    """Score beat and downbeat tracking on ASAP's test half, and on Lakh songs played steadily."""
    from descant.evaluation.beats import evaluate_beats

    with open_directories(directories) as roots:
        print_result(evaluate_beats(roots), as_json)


@app.command("analysis")
def report_analysis(directories: MidiDirectories, as_json: AsJson = False) -> None:
    """Score key, chord and melody analysis on POP909 and Lakh."""
    from descant.evaluation.analysis import evaluate_analysis

    with open_songs(directories) as songs:
        print_result(evaluate_analysis(songs), as_json)


@app.command("controls")
def report_controls(
    count: TrialCount = 200,
    seed: Seed = 0,
    model: ModelOption = "default",
    real: Annotated[Path | None, typer.Option(help="Real songs to compare droning with.")] = None,
    as_json: AsJson = False,
) -> None:
    """Compose to random controls, and check the files with pretty_midi."""
    with redirect_stdout(sys.stderr):  # pretty_midi can print as it loads
        from descant.evaluation.controls import evaluate_controls, measure_real_pitch_class_share

    reference = {}
    if real:
        with open_songs([real]) as songs:
            reference["real_largest_pitch_class_share"] = measure_real_pitch_class_share(songs)
    print_result(evaluate_controls(count, seed, model) | reference, as_json)


@app.command("timelines")
def report_timelines(
    count: TrialCount = 200,
    seed: Seed = 0,
    model: ModelOption = "default",
    as_json: AsJson = False,
) -> None:
    """Compose to random timelines, and check the files with pretty_midi and mido."""
    with redirect_stdout(sys.stderr):  # pretty_midi can print as it loads
        from descant.evaluation.timelines import evaluate_timelines

    print_result(evaluate_timelines(count, seed, model), as_json)


@app.command("composer")
def report_composer(
    corpus: CorpusDirectory, model: ModelOption = "default", as_json: AsJson = False
) -> None:
    """The composer's loss on test artists, beside an n-gram's on the same events."""
    from descant.evaluation.ngram_baseline import compare_with_ngram

    print_result(compare_with_ngram(corpus, model), as_json)


@app.command("files")
def report_files(
    directory: Path,
    limit: Annotated[int | None, typer.Option(min=1, help="Take only so many files.")] = None,
    as_json: AsJson = False,
) -> None:
    """Put every MIDI file through inspect and a round trip, and check it with other readers."""
    from descant.evaluation.midi_files import evaluate_midi_files

    print_result(evaluate_midi_files(directory, limit), as_json)


@app.command("fuzz")
def report_fuzz(
    seconds: Annotated[float, typer.Option(min=1, help="CPU time, over all parsers.")] = 240,
    seed: Seed = 0,
    only: Annotated[
        list[str] | None, typer.Option(help="A parser, as the report names it.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Give mutated input to Descant's parsers, and list any that crashes or stalls one."""
    from descant.evaluation.fuzz.runner import fuzz_parsers

    print_result(fuzz_parsers(seconds, seed, only or ()), as_json)


@app.command("interpreter")
def report_interpreter(
    messages: Annotated[
        Path | None, typer.Argument(help="JSON lines with text, has_piece, intent and expect.")
    ] = None,
    cases: Annotated[
        Path | None, typer.Option(help="JSON lines of chat cases, with checks on the notes.")
    ] = None,
    misses: Annotated[bool, typer.Option(help="Also list the messages that go wrong.")] = False,
    as_json: AsJson = False,
) -> None:
    """Score the parse of labelled messages, and the chat on cases; by default, held-out ones."""
    from descant.evaluation.interpreter.outcomes import BLIND_CASES_PATH, evaluate_outcomes
    from descant.evaluation.interpreter.parsing import MESSAGES_PATH, evaluate_parsing

    report = (
        evaluate_parsing(messages or MESSAGES_PATH) if messages or not cases else {"misses": []}
    )
    if cases or (not messages and BLIND_CASES_PATH.exists()):
        outcomes = evaluate_outcomes(cases or BLIND_CASES_PATH)
        report |= outcomes | {"misses": report["misses"] + outcomes["misses"]}
    print_result(
        {name: value for name, value in report.items() if misses or name != "misses"}, as_json
    )
