"""The embedding model: where it is, fetching it once, and turning texts into vectors."""

from __future__ import annotations

import hashlib
import os
import tempfile
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from moorline.base.errors import Refused
from moorline.base.files import digest

if TYPE_CHECKING:
    from moorline.search.encoder import Encoder
    from moorline.search.numeric import Floats

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_SHA256 = {
    "onnx/model_quantized.onnx": "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
}
_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_DEFAULT_IDENTITY = "ff2c85a46ef3"
_REACH_SECONDS = 5

# A server has several projects open, for its tools and for hooks. They share one loaded model.
_encoders: WeakValueDictionary[tuple[Path, str], Encoder] = WeakValueDictionary()
_loading = threading.Lock()


class Model:
    """The embedding model. `choice` is the setting `search.model`: "default", "none" or a folder."""

    def __init__(self, home: Path, choice: str) -> None:
        word = choice.strip().lower()
        self._is_default = word in ("default", "")
        self.folder: Path | None = None
        self._found: Path | None = None
        if self._is_default:
            self.folder = home / "models" / REPOSITORY.partition("/")[2]
        elif word != "none":
            self.folder = Path(choice).expanduser()

    @property
    def available(self) -> bool:
        return self._weights() is not None

    def _weights(self) -> Path | None:
        """Find the weights file. A miss is not remembered, so that a running server notices a download."""
        if not self._found and self.folder and os.path.isfile(f"{self.folder}/tokenizer.json"):
            self._found = next(filter(Path.is_file, map(self.folder.joinpath, _WEIGHTS)), None)
        return self._found

    def _require_weights(self) -> Path:
        weights = self._weights()
        if weights is None:
            raise Refused(self.describe())
        return weights

    def describe(self) -> str:
        """Say in one line what search uses, and what to do if that is keywords alone."""
        if self.available:
            return f"Search uses keywords and the model in {self.folder}."
        if self.folder is None:
            return "Search uses keywords alone, because search.model is none."
        if self._is_default:
            return "Search uses keywords alone. Run `moorline index` online to download the model."
        return f"{self.folder} lacks tokenizer.json or model.onnx. Set search.model to a folder with both."

    @cached_property
    def identity(self) -> str:
        """Return a hash that tells this model's vectors from another's, wherever its folder is."""
        with self._require_weights().open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(size // 2)
            return digest(b"%d %b" % (size, file.read(16384)), 12)

    def reads(self, text: str) -> bool:
        """Return whether the model understands the script that `text` is in.

        The default model knows Latin script only: to it, any two Chinese or Russian texts are alike.
        """
        if not self.available:
            return False
        if text.isascii() or self.identity != _DEFAULT_IDENTITY:
            return True
        latin = [letter < "\u0370" or "\u1e00" <= letter <= "\u1eff" for letter in text if letter.isalpha()]
        return sum(latin) > 0.7 * len(latin)

    def download(self, progress: bool = False) -> None:
        """Fetch the default model unless it is here. This is the only call that goes online."""
        if self.folder is None:
            return
        if self._is_default and not self.available:
            _fetch(self.folder, progress)
            self.embed(["Prepare the quick-loading copy now, so that no hook has to."])
        self._require_weights()

    @cached_property
    def encoder(self) -> Encoder:
        from moorline.search.encoder import Encoder

        assert self.folder
        weights = self._require_weights()
        key = (weights, self.identity)
        with _loading:
            encoder = _encoders.get(key)
            if encoder is None:
                encoder = Encoder(weights, self.folder / "tokenizer.json", may_write=self._is_default)
                _encoders[key] = encoder
        return encoder

    def embed(self, texts: Sequence[str]) -> Floats:
        """Return one vector of length 1 for each text."""
        self._require_weights()
        return self.encoder.embed(texts)


def _fetch(folder: Path, progress: bool) -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.utils.tqdm import disable_progress_bars

    if not progress:
        disable_progress_bars()
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        try:
            # The download itself retries for a long time; this one request fails at once when offline.
            address = hf_hub_url(REPOSITORY, "tokenizer.json", revision=_REVISION)
            get_hf_file_metadata(address, token=False, timeout=_REACH_SECONDS)
            for name in _SHA256:
                hf_hub_download(REPOSITORY, name, revision=_REVISION, local_dir=scratch, token=False)
        except Exception as error:  # The hub's client and its HTTP library share no base class.
            raise Refused(
                f"Could not download {REPOSITORY} ({type(error).__name__}), so search uses keywords alone. "
                "Run `moorline index` when online."
            ) from error
        for name, expected in _SHA256.items():
            fetched = Path(scratch, name)
            if hashlib.sha256(fetched.read_bytes()).hexdigest() != expected:
                raise Refused(f"The downloaded {name} has the wrong checksum. Run `moorline index` again.")
            (folder / name).parent.mkdir(exist_ok=True)
            fetched.replace(folder / name)
