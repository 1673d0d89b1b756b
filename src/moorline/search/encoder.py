"""Runs a sentence model with onnxruntime, loading as little as the work at hand needs."""

import json
import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from moorline.base.errors import Broken
from moorline.search.numeric import Floats, np, unit

# Unless this is set before the import, onnxruntime stores a device id and reports usage to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime
import tokenizers

_MAX_TOKENS = 256
_MAX_CHARS = 8 * _MAX_TOKENS


class Encoder:
    def __init__(self, weights: Path, tokenizer: Path, *, may_write: bool) -> None:
        self._tokenizer_file = tokenizer
        self._used = False
        optimized = weights.parent / f"optimized-{onnxruntime.__version__}" / "model.onnx"
        onnxruntime.disable_telemetry_events()
        try:
            if may_write and not optimized.is_file():
                with suppress(OSError):
                    _optimize(weights, optimized)
            self._session = (
                _session(optimized, "ORT_DISABLE_ALL") if optimized.is_file() else _session(weights)
            )
        except Exception as error:  # onnxruntime's errors derive from nothing narrower.
            raise _damaged(optimized.parent if optimized.is_file() else weights) from error
        self._inputs = [given.name for given in self._session.get_inputs()]

    def embed(self, texts: Sequence[str]) -> Floats:
        # One at a time: an int8 model scales by the whole batch, so a vector would depend on its neighbours.
        return np.array([unit(self.tokens(text)[1].mean(axis=0)) for text in texts], np.float32)

    def tokens(self, text: str) -> tuple[list[str], Floats]:
        """Return the text's word pieces, and the vector of each in its context."""
        text = text[:_MAX_CHARS].encode(errors="replace").decode()
        try:
            tokenizer = self._tokenizer if self._used or not text.isascii() else self._tokenizer_for(text)
        except Exception as error:  # tokenizers raises plain Exception.
            raise _damaged(self._tokenizer_file) from error
        self._used = True
        encoded = tokenizer.encode(text).ids
        ids = np.array([encoded], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vectors = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        return tokenizer.decode_tokens(encoded), vectors

    @cached_property
    def _tokenizer(self) -> Any:
        return _compile(tokenizers.Tokenizer.from_file(str(self._tokenizer_file)))

    def _tokenizer_for(self, text: str) -> Any:
        """Compile only the pieces that occur in `text`. For a single prompt this is three times as quick."""
        spec = json.loads(self._tokenizer_file.read_bytes())
        if spec["model"].get("type") != "WordPiece" or not "".join(text.split()).isprintable():
            return self._tokenizer
        seen = " ".join([text, text.lower(), *(added["content"] for added in spec["added_tokens"])])
        vocabulary = spec["model"]["vocab"]
        parts = _parts_of_words(seen, max_chars=max(map(len, vocabulary)))
        pieces = (
            prefix + part
            for part in parts
            for prefix in ("", spec["model"].get("continuing_subword_prefix", "##"))
        )
        spec["model"]["vocab"] = {piece: vocabulary[piece] for piece in pieces if piece in vocabulary}
        return _compile(tokenizers.Tokenizer.from_str(json.dumps(spec)))


def _parts_of_words(text: str, max_chars: int) -> set[str]:
    return {
        word[start:end]
        for word in set(text.split())
        for start in range(len(word))
        for end in range(start + 1, min(len(word), start + max_chars) + 1)
    }


def _damaged(file: Path) -> Broken:
    return Broken(f"{file} is not a usable model. Replace it, or delete it and run `moorline index`.")


def _compile(tokenizer: Any) -> Any:
    tokenizer.padding = None
    tokenizer.truncation = tokenizers.Truncation(max_length=_MAX_TOKENS)
    return tokenizer.compile()


def _session(weights: Path, level: str = "ORT_ENABLE_EXTENDED", save_as: Path | None = None) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    if save_as:
        options.optimized_model_filepath = str(save_as)
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "weights")
    return onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])


def _optimize(weights: Path, optimized: Path) -> None:
    """Save the graph optimised and its weights apart, to be mapped: it then loads in a third of the time."""
    with tempfile.TemporaryDirectory(dir=weights.parent) as scratch:
        built = Path(scratch, "built")
        built.mkdir()
        _session(weights, save_as=built / optimized.name)
        built.rename(optimized.parent)
