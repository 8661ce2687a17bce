"""`descant train`."""

from pathlib import Path
from typing import Annotated

import typer

from descant.errors import DescantError
from descant.models.taste.catalog import CATALOG_FILE_NAME, NODE_KINDS
from descant.ui.cli.output import AsJson, create_cli_app, print_result
from descant.ui.cli.train_intents import train_parser
from descant.ui.cli.workshop import (
    CorpusDirectory,
    DataDirectories,
    MidiDirectories,
    OutputPath,
    TasteConfigOption,
    open_directories,
    open_songs,
    require_workshop,
)

app = create_cli_app("Prepare a corpus and train the models.")
app.callback()(require_workshop)
app.command("intents")(train_parser)


@app.command("corpus")
def build_corpus_shards(
    directories: MidiDirectories, output: OutputPath, as_json: AsJson = False
) -> None:
    """Turn MIDI files and annotated collections into cleaned, tagged shards, split by artist."""
    from descant.corpus.build import build_corpus

    print_result(build_corpus(directories, output), as_json)


def _register_network_command(name: str) -> None:
    @app.command(
        name, help=f"Train the {name}, resuming from any checkpoint in the output directory."
    )
    def train_command(
        corpus: CorpusDirectory,
        output: OutputPath,
        minutes: Annotated[
            float, typer.Option(min=0.001, help="The budget, counting earlier runs.")
        ] = 60,
        device: Annotated[
            str | None, typer.Option(help="cpu or cuda; by default the best there is.")
        ] = None,
        compile: Annotated[bool, typer.Option(help="Twice as fast; needs a C++ compiler.")] = False,
        workers: Annotated[int, typer.Option(min=0, help="Processes that prepare batches.")] = 1,
        start: Annotated[
            str | None, typer.Option(help="A model to train on from, like default.")
        ] = None,
        rate: Annotated[float, typer.Option(min=0, help="The highest learning rate.")] = 2.5e-3,
        dropout: Annotated[float, typer.Option(min=0, max=0.9, help="Its probability.")] = 0.1,
        weight_decay: Annotated[float, typer.Option(min=0, help="Of the hidden matrices.")] = 0.1,
        accumulate: Annotated[int, typer.Option(min=1, help="Batches in an optimizer step.")] = 3,
        layers: Annotated[int | None, typer.Option(min=1)] = None,
        width: Annotated[int | None, typer.Option(min=64, help="A multiple of 64.")] = None,
        batch: Annotated[int, typer.Option(min=192, help="Events in a batch.")] = 2304,
        as_json: AsJson = False,
    ) -> None:
        from descant.models.loading import resolve_model_directory
        from descant.training.distributed import is_main_process
        from descant.training.loop import TrainingConfig
        from descant.training.networks import build_config, train_network

        if start and (layers or width):
            raise DescantError(
                "--layers and --width cannot be used with --start, which fixes the size."
            )
        config = TrainingConfig(
            output, minutes, device, compile, workers, rate, dropout, weight_decay, accumulate
        )
        origin = resolve_model_directory(start) if start else build_config(name, layers, width)
        progress = train_network(name, corpus, config, origin, batch)
        if is_main_process():
            print_result(progress, as_json)


_register_network_command("composer")
_register_network_command("planner")


@app.command("screen")
def build_copy_screen(corpus: CorpusDirectory, output: OutputPath, as_json: AsJson = False) -> None:
    """Hash a corpus's melodies, for the screen that keeps the composer from copying them."""
    from descant.corpus.shards import read_shard
    from descant.models.composer.copy_screen import save_hashes
    from descant.models.composer.segment import MELODY

    scores = (score for path in sorted(corpus.glob("*.npz")) for score in read_shard(path))
    melodies = [voice.notes for score in scores for voice in score.voices if voice.role == MELODY]
    if not melodies:
        raise DescantError(
            f"{corpus} holds no shard with a melody; `descant train corpus` makes them."
        )
    print_result({"melodies": len(melodies), "hashes": save_hashes(output, melodies)}, as_json)


@app.command("melody")
def train_melody(directories: MidiDirectories, output: OutputPath, as_json: AsJson = False) -> None:
    """Train the melody finder on songs that name their melody track."""
    from descant.training.melody_classifier import train_melody_classifier

    with open_songs(directories) as songs:
        print_result({"songs": train_melody_classifier(songs, output)}, as_json)


@app.command("beats")
def train_beats(
    directories: DataDirectories,
    output: OutputPath,
    minutes: Annotated[float, typer.Option(min=0.01, help="How long to train.")] = 15,
) -> None:
    """Train the beat tracker on ASAP's tuning half and on the quantized collections beside it."""
    from descant.training.beat_tracker.trainer import train_beat_tracker

    with open_directories(directories) as roots:
        train_beat_tracker(roots, output, 60 * minutes)


@app.command("scores")
def write_music21_scores(output: OutputPath, as_json: AsJson = False) -> None:
    """Write music21's chorales and string quartets as MIDI files, for a corpus."""
    from descant.corpus.music21_scores import write_scores

    print_result({"files": write_scores(output)}, as_json)


@app.command("stresses")
def write_stresses(
    dictionary: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="cmudict.dict")],
    output: OutputPath,
    as_json: AsJson = False,
) -> None:
    """Extract the syllable stresses for lyrics from the CMU Pronouncing Dictionary."""
    from descant.training.stresses import write_stress_table

    print_result({"words": write_stress_table(dictionary, output)}, as_json)


@app.command("charts")
def write_charts(
    choco: Annotated[Path, typer.Argument(help="The ChoCo chord corpus, unpacked.")],
    harmonix: Annotated[Path, typer.Argument(help="The Harmonix Set, unpacked.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The JSON file to write.")],
    as_json: AsJson = False,
) -> None:
    """Count the chord phrases and song forms that several artists share, for the arranger."""
    from descant.training.charts import write_chart_statistics

    print_result(write_chart_statistics(choco, harmonix, output), as_json)


@app.command("aog")
def train_aog(
    sources: Annotated[
        list[Path], typer.Argument(help="MIDI files or directories of them; or a corpus.")
    ],
    name: Annotated[
        str, typer.Option(help="What to call the style; for a corpus, its genre.")
    ] = "mine",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="By default, the store.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Learn a style from three or more MIDI files, for --style in generate and amend."""
    from descant.corpus.songs import find_songs
    from descant.score.midi import read_midi
    from descant.store.store import Store
    from descant.training.styles import learn_style_from_genre, learn_style_from_pieces

    if any(sources[0].glob("train-*.npz")):
        model = learn_style_from_genre(sources[0], name)
    else:
        paths = [
            *(source for source in sources if not source.is_dir()),
            *(song.path for song in find_songs(sources)),
        ]
        model = learn_style_from_pieces(list(map(read_midi, paths)))
    model.save(path := output or Store().create_style_path(name))
    print_result(
        {"style": name, "file": str(path), **model.metadata},
        as_json,
        f"I learned the style {name!r}: {path}",
    )


@app.command("artists")
def train_artists(
    directories: DataDirectories, output: OutputPath, as_json: AsJson = False
) -> None:
    """Predict nodes of the shipped taste model for Wikipedia's artists, from their genres."""
    from descant.corpus.community import CommunityReader
    from descant.corpus.wikipedia import find_wikipedia_genres
    from descant.models.taste.catalog import SHIPPED_CATALOG_PATH, load_catalog
    from descant.models.taste.learned_artists import LEARNED_ARTISTS_FILE_NAME
    from descant.training.taste.artists import learn_artists

    with open_directories(directories) as roots:
        wikipedia = find_wikipedia_genres(roots)
        community = CommunityReader(roots).community
    if not wikipedia or not community.taggings:
        raise DescantError(
            f"The directories ({', '.join(map(str, directories))}) need artist_genres.csv, "
            "genres.json and Last.fm's sets."
        )
    learned = learn_artists(wikipedia, community, load_catalog(SHIPPED_CATALOG_PATH))
    learned.save(output / LEARNED_ARTISTS_FILE_NAME)
    print_result({"artists": len(learned.names), "genres": len(learned.genre_tags)}, as_json)


@app.command("taste")
def train_taste(
    directories: DataDirectories,
    output: OutputPath,
    config: TasteConfigOption = "default",
    as_json: AsJson = False,
) -> None:
    """Train the preference graph on likes.csv, follows.csv and tags.csv, or on Last.fm's sets."""
    from descant.corpus.community import CommunityReader
    from descant.training.taste.fitting import load_taste_config
    from descant.training.taste.train import train_catalog

    settings = load_taste_config(config)
    with open_directories(directories) as roots:
        community = CommunityReader(roots).community
    catalog = train_catalog(community, settings)
    catalog.save(output / CATALOG_FILE_NAME)
    counts = {f"{kind}s": len(catalog.get_nodes(kind)) for kind in NODE_KINDS}
    print_result({"id": catalog.id, "users": community.users, **counts}, as_json)
