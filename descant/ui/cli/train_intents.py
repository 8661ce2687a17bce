"""`descant train intents`."""

from pathlib import Path
from typing import Annotated

import typer

from descant.ui.cli.output import AsJson, print_result
from descant.ui.cli.workshop import OutputPath


def train_parser(
    output: OutputPath,
    messages: Annotated[
        Path | None, typer.Option(help="A directory laid out like descant/training/intents.")
    ] = None,
    minutes: Annotated[float, typer.Option(min=0.01, help="The time budget.")] = 5,
    from_encoder: Annotated[
        bool, typer.Option(help="Start from the sentence encoder, not the shipped parser.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Train the built-in interpreter's parser on templates and labelled messages."""
    from descant.training.intents.fitting import MESSAGES_DIRECTORY, train_intents

    report = train_intents(output, messages or MESSAGES_DIRECTORY, minutes, from_encoder)
    print_result(report, as_json)
