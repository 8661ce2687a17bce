"""Training of the interpreter's parser on the templates and messages in this directory."""

import os
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file

from descant.errors import DescantError
from descant.models.text.parser_model import MODEL_FILE_NAME, NGRAM_FILE_NAME, SHIPPED_MODEL_PATH
from descant.training.intents.loop import LAYOUT, BatchStream, fine_tune
from descant.training.intents.network import ParserNetwork, convert_bert_weights
from descant.training.intents.ngram_fitting import fit_ngram_model
from descant.training.intents.onnx_export import load_network, save_network
from descant.training.intents.sampling import MessageSampler
from descant.training.intents.word_lists import build_word_lists, read_evaluation_messages
from descant.utils.atomic_write import write_atomically

MESSAGES_DIRECTORY = Path(__file__).parent
BASE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
BASE_REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
_FILE_NAMES = (
    "phrases.txt",
    "templates.txt",
    "intents.txt",
    "foreign.txt",
    "stances.txt",
    "fields.jsonl",
)
_BATCH_SIZES = {"cpu": 24, "cuda": 256}
#: Fewer are drawn for a run of under a minute.
_NGRAM_MESSAGE_COUNT = 200_000
_BASE_LEARNING_RATE = 2.5e-4
_SHIPPED_LEARNING_RATE = 5e-5


def train_intents(
    output_directory: Path,
    messages_directory: Path = MESSAGES_DIRECTORY,
    minutes: float = 5,
    is_from_encoder: bool = False,
) -> dict[str, float]:
    """Fine-tune the shipped parser or, if `is_from_encoder`, the encoder that it started from."""
    if missing := [name for name in _FILE_NAMES if not (messages_directory / name).is_file()]:
        raise DescantError(
            f"{messages_directory} lacks {missing[0]}; copy it from {MESSAGES_DIRECTORY}."
        )
    try:
        template_text = "".join(
            (messages_directory / name).read_text("utf-8-sig") for name in _FILE_NAMES[:2]
        )
        build_sampler = partial(
            MessageSampler,
            messages_directory,
            build_word_lists(template_text),
            read_evaluation_messages(),
        )
        build_sampler(0)
    except (ValueError, KeyError) as error:
        raise DescantError(
            f"{messages_directory} has a file that cannot be read: {error}."
        ) from None
    network, tokenizer_json = _load_base_network() if is_from_encoder else _load_shipped_network()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    report = fine_tune(
        network.to(device),
        BatchStream(build_sampler, tokenizer_json, _BATCH_SIZES[device]),
        budget_seconds=60 * minutes,
        learning_rate=_BASE_LEARNING_RATE if is_from_encoder else _SHIPPED_LEARNING_RATE,
        worker_count=(os.process_cpu_count() or 1) - 1 if device == "cuda" else 0,
    )
    save_network(network, LAYOUT, tokenizer_json, output_directory / MODEL_FILE_NAME)
    ngram_model = fit_ngram_model(
        build_sampler(0), LAYOUT.intents, max(round(_NGRAM_MESSAGE_COUNT * min(minutes, 1)), 1)
    )
    write_atomically(output_directory / NGRAM_FILE_NAME, ngram_model.to_bytes())
    return report


def _load_shipped_network() -> tuple[ParserNetwork, str]:
    network, layout, tokenizer_json = load_network(SHIPPED_MODEL_PATH)
    if layout != LAYOUT:
        raise DescantError("The intents have changed since the shipped model; use --from-encoder.")
    return network, tokenizer_json


def _load_base_network() -> tuple[ParserNetwork, str]:
    from huggingface_hub import hf_hub_download

    weights_path, tokenizer_path = (
        Path(hf_hub_download(BASE_ENCODER, name, revision=BASE_REVISION))
        for name in ("model.safetensors", "tokenizer.json")
    )
    network = ParserNetwork(LAYOUT.output_count)
    network.load_state_dict(convert_bert_weights(load_file(weights_path)), strict=False)
    return network, tokenizer_path.read_text("utf-8")
