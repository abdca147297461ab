"""Keywords by a language model. One that writes is asked for them; one that embeds picks them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import transformers

from ..errors import EtlError
from .phrases import listed_in, phrases_in, without_overlap

_PROMPT = (
    "{text}\n\nList {count} short medical keywords for the question above, separated by commas.\nKeywords:"
)
_TEXT_CHARACTERS = 1000  # with the prompt, this fits the 512 tokens of the smallest models
_TOKENS_PER_KEYWORD = 8
_PROMPTS_AT_ONCE = 8


def language_model(name: str, count: int, device: str) -> Callable[[Sequence[str]], list[list[str]]]:
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        kinds = config.architectures or []
        writes = any(kind.endswith(("CausalLM", "LMHeadModel", "ConditionalGeneration")) for kind in kinds)
        return _Writer(name, config.is_encoder_decoder, count, device) if writes else _Embedder(name, device)
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise EtlError(
            f"Cannot load the model {name} ({cause}); give a name on the Hugging Face hub, or a folder."
        ) from error


class _Writer:
    def __init__(self, name: str, has_encoder: bool, count: int, device: str) -> None:
        kind = transformers.AutoModelForSeq2SeqLM if has_encoder else transformers.AutoModelForCausalLM
        self._model: Any = kind.from_pretrained(name, trust_remote_code=False)
        self._model.to(device=device, dtype=torch.float32 if device == "cpu" else None)
        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        self._tokenizer.padding_side = "right" if has_encoder else "left"
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token
        self._has_encoder, self._count = has_encoder, count

    def __call__(self, texts: Sequence[str]) -> list[list[str]]:
        prompts = [self._prompt(text) for text in texts]
        starts = range(0, len(prompts), _PROMPTS_AT_ONCE)
        return [
            listed_in(reply) for at in starts for reply in self._replies(prompts[at : at + _PROMPTS_AT_ONCE])
        ]

    def _prompt(self, text: str) -> str:
        prompt = _PROMPT.format(text=text[:_TEXT_CHARACTERS], count=self._count)
        if not self._tokenizer.chat_template:
            return prompt
        chat = [{"role": "user", "content": prompt}]
        return self._tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)

    def _replies(self, prompts: list[str]) -> list[str]:
        tokenizer = self._tokenizer
        given = tokenizer(
            prompts, return_tensors="pt", padding=True, add_special_tokens=not tokenizer.chat_template
        )
        tokens = self._model.generate(
            **given.to(self._model.device),
            max_new_tokens=_TOKENS_PER_KEYWORD * self._count,
            do_sample=False,
            pad_token_id=tokenizer.pad_token_id,
        )
        start = 0 if self._has_encoder else given["input_ids"].shape[1]
        return tokenizer.batch_decode(tokens[:, start:], skip_special_tokens=True)


class _Embedder:
    """Takes the question's own phrases that lie nearest to the whole of it, as KeyBERT does."""

    def __init__(self, name: str, device: str) -> None:
        from sentence_transformers import SentenceTransformer

        self._model = SentenceTransformer(name, device=device)

    def __call__(self, texts: Sequence[str]) -> list[list[str]]:
        return [self._keywords(text[:_TEXT_CHARACTERS]) for text in texts]

    def _keywords(self, text: str) -> list[str]:
        phrases = sorted(set(phrases_in(text)))
        vectors = np.asarray(self._model.encode([text, *phrases], normalize_embeddings=True))
        return without_overlap(phrases[at] for at in np.argsort(-(vectors[1:] @ vectors[0])))
