"""The `descant` and `music_generate` commands. Heavy libraries load only where they are used."""

import sys
from importlib import metadata
from inspect import cleandoc
from pathlib import Path
from typing import Annotated

import typer

from descant.tools.generate.command import parse_command
from descant.tools.generate.tool import music_generate
from descant.ui.cli import chat, data, evaluate, export, pieces, serve, taste, train
from descant.ui.cli.output import create_cli_app, run_command

app = create_cli_app("Chat your way to music.")
app.add_typer(pieces.app)
app.add_typer(export.app)
app.add_typer(serve.app)
app.add_typer(chat.app)
app.add_typer(taste.app, name="taste")
app.add_typer(data.app, name="data")
app.command()(taste.recommend)
app.command()(taste.query)
app.add_typer(train.app, name="train")
app.add_typer(evaluate.app, name="evaluate")


@app.callback(invoke_without_command=True)
def _handle_global_options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(metadata.version("descant"))
        raise typer.Exit


def run_descant() -> None:
    argv = sys.argv[1:]
    run_command(lambda: app(argv or ["--help"], "descant", standalone_mode=False), argv)


def run_music_generate() -> None:
    """music_generate -model NAME -instruments [piano, vocal] -attributes genre: pop, tempo: 100

    Any argument of `descant generate` can be an attribute. Also: -o FILE, --json.
    """
    argv = sys.argv[1:]

    def run_paper_command() -> None:
        if not argv or {"-h", "-help", "--help"} & set(argv):
            print(cleandoc(run_music_generate.__doc__ or ""))
            return
        words = [word for word in argv if word != "--json"]
        output = None
        for flag in {"-o", "--output"} & set(words[:-1]):
            output = Path(words.pop(words.index(flag) + 1))
            words.remove(flag)
        arguments = parse_command(" ".join(words))
        pieces.run_and_print(music_generate, arguments, output, "--json" in argv)

    run_command(run_paper_command, argv)
