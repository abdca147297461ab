"""Sentence encoders: the small default one, and any of sentence-transformers."""

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

import numpy as np

from .default_encoder import DEFAULT, FILES
from .errors import TextError
from .vector_cache import VectorCache, cache_of

OPENING_CHARACTERS = 500  # of a body or an answer; its start says most of what it is about
MOST_TOKENS = 128  # as the default model was trained
CHARACTERS_FOR_THREADS = 4000  # of the texts of one call; fewer are encoded on one core
LAST_LATIN = "\u024f"

Encode = Callable[[Sequence[str]], np.ndarray]


class Encoder:
    """A text has a unit vector, or zeros if it cannot be read. `encode` keeps none, for what is typed."""

    def __init__(self, name: str, encode: Encode, cache: VectorCache | None = None) -> None:
        self.name, self.encode, self._cache = name, encode, cache

    def kept(self, texts: Iterable[str]) -> dict[str, np.ndarray]:
        """The vectors of those that were encoded before, by any process."""
        return self._cache.read(texts) if self._cache else {}

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        """Each is encoded only if it is not kept, and is kept from then on."""
        known = self.kept(texts)
        if missing := [text for text in dict.fromkeys(texts) if text not in known]:
            fresh = dict(zip(missing, self.encode(missing).astype(np.float16), strict=True))
            known |= fresh
            if self._cache:
                self._cache.write(fresh)
        return np.array([known[text] for text in texts], np.float32) if texts else self.encode([""])[:0]


def passage(title: str, topics: Iterable[str] = (), body: str = "") -> str:
    """What is encoded of a question, or with only a `body` of an answer. Both are plain text."""
    named = "".join(f"{topic}, " for topic in sorted(topics))
    return " ".join(f"{title} {named} {body[:OPENING_CHARACTERS]}".split())


def default_encoder(folder: Path, cache: Path | None = None) -> Encoder:
    """From the files that `default_encoder.fetch` has put there."""
    encode, digest = _onnx_model(folder)
    return Encoder(DEFAULT, encode, cache and cache_of(cache, digest))


def named_encoder(name: str, cache: Path | None = None, device: str = "cpu") -> Encoder:
    """A model of sentence-transformers, from a hub or a folder. It is loaded when a text needs it."""
    return Encoder(name, lambda texts: _sentence_model(name, device)(texts), cache and cache_of(cache, name))


@lru_cache(1)
def _onnx_model(folder: Path) -> tuple[Encode, str]:
    """With a digest of its weights. Both files are data: a graph of fixed operators, and a vocabulary."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or the runtime reports to its makers, from its import on
    import onnxruntime
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
    try:
        weights, vocabulary = ((folder / name).read_bytes() for name in FILES)
        session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        tokenizer = Tokenizer.from_buffer(vocabulary)
    except Exception as error:  # neither library has a class for its own
        raise TextError(f"The text encoder in {folder} is damaged; delete it, to have it fetched.") from error
    tokenizer.no_padding()
    tokenizer.enable_truncation(MOST_TOKENS)

    def vector_of(text: str) -> np.ndarray:
        """One at a time: a quantised model scales a batch as a whole, so its texts would move one another."""
        ids = np.array([tokenizer.encode(text).ids])
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = np.asarray(session.run(None, given)[0])[0].mean(0)
        return mean / np.linalg.norm(mean) * _is_latin(text)

    def encode(texts: Sequence[str]) -> np.ndarray:
        if sum(map(len, texts)) < CHARACTERS_FOR_THREADS:
            return np.array([vector_of(text) for text in texts])
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return np.array(list(pool.map(vector_of, texts)))

    return encode, hashlib.sha256(weights).hexdigest()


def _is_latin(text: str) -> bool:
    """To the default model, any two texts in Chinese, or in Russian, mean much the same."""
    letters = [letter for letter in text if letter.isalpha()]
    return 2 * sum(letter <= LAST_LATIN for letter in letters) >= len(letters)


@lru_cache(1)
def _sentence_model(name: str, device: str) -> Encode:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise TextError(f"the text encoder {name} needs an extra; install mednet-graph[text]") from error
    try:
        model = SentenceTransformer(name, device=device)
    except (OSError, ValueError) as error:
        raise TextError(
            f"cannot load the text encoder {name}; name a hub model, a folder or tfidf"
        ) from error
    return lambda texts: np.asarray(
        model.encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
    )
