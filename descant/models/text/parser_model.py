"""The learned parser at run time: an int8 ONNX network that labels each word of a text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from descant.config import ModelConfig, load_config
from descant.errors import DescantError
from descant.models.text.ngram_model import NgramModel
from descant.models.text.outputs import OutputLayout
from descant.models.text.tokenization import Word, WordEncoder

MODEL_FILE_NAME = "parser.onnx"
NGRAM_FILE_NAME = "parser_ngrams.npz"
SHIPPED_MODEL_PATH = Path(__file__).parents[1] / "weights" / MODEL_FILE_NAME
#: A longer text is labelled in windows, so the time is linear in its length.
MAX_WINDOW_TOKENS = 160
#: A window ends before one of these if it can, in order of preference.
_WINDOW_BOUNDARIES = ({".", ";", "!", "?"}, {",", "then", "and"})
#: The exponents of the two models' distributions, and the floor under the network's.
_NETWORK_WEIGHT = 0.7
_NGRAM_WEIGHT = 0.6
_MIN_PROBABILITY = 1e-4
_PUNCTUATION_WEIGHT = 0.1


@dataclass(frozen=True)
class Prediction:
    """The outputs for one text, with columns as in `OutputLayout`."""

    intent_probabilities: NDArray[np.float32]  # [words, intents]
    tag_probabilities: NDArray[np.float32]  # [words, tags]
    clause_start_probabilities: NDArray[np.float32]  # [words]
    stance_probabilities: NDArray[np.float32]  # [stances]
    foreign_probability: float


class ParserModel:
    def __init__(self, path: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.layout = OutputLayout.from_json(metadata["layout"])
        self._ngram_model = NgramModel.from_bytes(path.with_name(NGRAM_FILE_NAME).read_bytes())
        self._encoder = WordEncoder(metadata["tokenizer"])

    def predict(self, words: Sequence[Word], has_piece: bool) -> Prediction:
        """Label `words`, of which there must be at least one."""
        windows = [self._run_window(window, has_piece) for window in self._split_windows(words)]
        text_logits = np.mean([logits[0] for logits in windows], axis=0)
        word_logits = np.concatenate([logits[1:] for logits in windows])
        layout = self.layout
        return Prediction(
            _compute_softmax(word_logits[:, layout.intent_columns]),
            _compute_softmax(word_logits[:, layout.tag_columns]),
            1 / (1 + np.exp(-word_logits[:, layout.clause_start_column])),
            _compute_softmax(text_logits[layout.stance_columns]),
            float(1 / (1 + np.exp(-text_logits[layout.foreign_column]))),
        )

    def classify_clause(
        self, words: Sequence[Word], word_probabilities: NDArray[np.float32], has_piece: bool
    ) -> NDArray[np.float32]:
        """Combine the network's intents [words, intents] of one clause with the n-gram model's."""
        weights = [1.0 if word.text.isalnum() else _PUNCTUATION_WEIGHT for word in words]
        network_log_probs = np.log(np.average(word_probabilities, 0, weights) + _MIN_PROBABILITY)
        ngram_logits = self._ngram_model.compute_logits(words, has_piece)
        return _compute_softmax(_NETWORK_WEIGHT * network_log_probs + _NGRAM_WEIGHT * ngram_logits)

    def classify_by_ngrams(self, words: Sequence[Word], has_piece: bool) -> NDArray[np.float32]:
        return _compute_softmax(self._ngram_model.compute_logits(words, has_piece))

    def _split_windows(self, words: Sequence[Word]) -> list[Sequence[Word]]:
        token_starts = self._encoder.encode_words(words).word_starts
        windows, start = [], 0
        while start < len(words):
            end = int(np.searchsorted(token_starts, token_starts[start] + MAX_WINDOW_TOKENS))
            if end < len(words):
                boundaries = (
                    index
                    for marks in _WINDOW_BOUNDARIES
                    for index in range(end, (start + end) // 2, -1)
                    if words[index].text in marks
                )
                end = next(boundaries, end)
            windows.append(words[start:end])
            start = end
        return windows

    def _run_window(self, words: Sequence[Word], has_piece: bool) -> NDArray[np.float32]:
        """Return logits [1 + words, outputs]; the first row is the start token's."""
        sequence = self._encoder.encode_words(words)
        inputs = {
            "token_ids": np.array([sequence.token_ids], np.int64),
            "shape_ids": np.array([sequence.shape_ids], np.int64),
            "has_piece": np.array([has_piece], np.int64),
        }
        logits: NDArray[np.float32] = self._session.run(None, inputs)[0][0]
        return logits[[0, *sequence.word_starts]]


def _compute_softmax(logits: NDArray[np.floating]) -> NDArray[np.float32]:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def get_parser_model() -> ParserModel:
    """Return the model that `DESCANT_INTENTS` names, or else the shipped one."""
    path = Path(load_config(ModelConfig).intents or SHIPPED_MODEL_PATH).expanduser()
    return _load_parser_model(path / MODEL_FILE_NAME if path.is_dir() else path)


@lru_cache(maxsize=2)
def _load_parser_model(path: Path) -> ParserModel:
    try:
        return ParserModel(path)
    except ImportError:
        raise
    except Exception:  # ONNX Runtime's exceptions have no common base class.
        raise DescantError(
            f"{path} is not a model made by this version of `descant train intents`."
        ) from None
