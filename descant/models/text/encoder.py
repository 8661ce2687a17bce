"""The sentence encoder, all-MiniLM-L6-v2 as int8 ONNX. It is downloaded on first use."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from descant.config import ModelConfig, load_config
from descant.errors import DescantError
from descant.models.hub import HubRepository, format_cause, parse_model_location
from descant.models.taste.catalog import Array
from descant.models.taste.fold_in import l2_normalize

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"
DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_FILES = "tokenizer.json", "onnx/model_quantized.onnx"
_MAX_TOKENS = 256
_TIMEOUT_SECONDS = 4


class EncoderError(DescantError):
    """The text encoder is unavailable. The message names the cause."""


class SentenceEncoder:
    def __init__(self, tokenizer: Path, model: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        settings = Tokenizer.from_file(tokenizer)
        settings.padding, settings.truncation = None, Truncation(max_length=_MAX_TOKENS)
        self._tokenizer = settings.compile()

    def __call__(self, texts: Sequence[str]) -> Array:
        """Encode `texts` as unit vectors [texts, 384], batched by length to avoid padding."""
        tokens = [self._tokenizer.encode(text).ids for text in texts]
        vectors = np.zeros((len(texts), self._session.get_outputs()[0].shape[-1]), np.float32)
        for length in set(map(len, tokens)):
            rows = [row for row, ids in enumerate(tokens) if len(ids) == length]
            ids = np.array([tokens[row] for row in rows], np.int64)
            inputs = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
            vectors[rows] = self._session.run(None, inputs)[0].mean(axis=1)
        return np.asarray(l2_normalize(vectors))


def get_encoder_name() -> str:
    return load_config(ModelConfig).encoder or DEFAULT_ENCODER


@cache
def load_encoder(name: str) -> SentenceEncoder:
    """Load the encoder from `name`: `DEFAULT_ENCODER`, a directory or `hf://OWNER/NAME[@REVISION]`.

    Raise `EncoderError` if that fails. A failure is not cached, so the next call retries.
    """
    failure = f"I could not load the text encoder ({name})"
    try:
        if name == DEFAULT_ENCODER:
            location: Path | HubRepository = HubRepository(DEFAULT_ENCODER, DEFAULT_REVISION)
        else:
            location = parse_model_location(name, "DESCANT_ENCODER")
    except DescantError as error:
        raise EncoderError(f"{failure}: {error}") from None
    # The hub client, the tokenizer and the runtime raise exceptions with no common base class.
    try:
        tokenizer_path, model_path = (_fetch_file(location, file) for file in _FILES)
    except Exception as error:
        raise EncoderError(f"{failure}: the download failed ({format_cause(error)}).") from None
    for path in (tokenizer_path, model_path):
        if not path.is_file():
            raise EncoderError(f"{failure}: the file {path.name} is missing.")
    try:
        return SentenceEncoder(tokenizer_path, model_path)
    except Exception as error:
        raise EncoderError(f"{failure}: its files did not load ({format_cause(error)}).") from None


def _fetch_file(location: Path | HubRepository, file: str) -> Path:
    if isinstance(location, Path):
        return location / file
    import huggingface_hub as hub

    repo_id, revision = location
    if isinstance(cached := hub.try_to_load_from_cache(repo_id, file, revision=revision), str):
        return Path(cached)
    # With no network a download retries for half a minute; this request fails fast.
    hub.get_hf_file_metadata(
        hub.hf_hub_url(repo_id, file, revision=revision), timeout=_TIMEOUT_SECONDS
    )
    return Path(hub.hf_hub_download(repo_id, file, revision=revision))
