"""Starts a model from a pretrained encoder's token embeddings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer
from torch import Tensor

from utterly_models.calls.vocabulary import Vocabulary, with_roles
from utterly_runtime.calls.records import Call
from utterly_runtime.disk import raise_if_full
from utterly_runtime.errors import InputError, SetupError
from utterly_runtime.extras import require

# What the families of transformers call their table of token embeddings.
_TABLE = re.compile(r"(word_embeddings?|tok_embeddings|embed_tokens|shared|wte)\.weight$")
# RoBERTa's rows that no text encodes to, so that speakers need no new ones.
_SPARE_TOKENS = ("<unk>", "madeupword0000", "madeupword0001", "madeupword0002", "<mask>")


@dataclass(frozen=True)
class Pretrained:
    bpe: Tokenizer
    embeddings: Tensor  # [vocabulary, width]

    @classmethod
    def load(cls, source: str) -> "Pretrained":
        """From a folder, or else from the Hugging Face Hub."""
        tokenizer, weights = (_file(source, n) for n in ("tokenizer.json", "model.safetensors"))
        try:
            bpe = Tokenizer.from_file(tokenizer)
        except Exception as error:  # the library raises no narrower type
            raise InputError(f"{tokenizer} is not a tokenizer: {error}") from None
        try:
            with safe_open(weights, "pt") as file:
                names = [n for n in file.offset_keys() if _TABLE.search(n)]
                tables = [file.get_tensor(name).float() for name in names[:1]]
        except SafetensorError as error:
            raise InputError(f"{weights} is damaged: {error}") from None
        if not tables or len(tables[0]) < bpe.get_vocab_size():
            raise InputError(f"{source} has no embedding for each token: name a text encoder")
        bpe.no_padding()
        return cls(bpe, tables[0])

    @property
    def has_spare_tokens(self) -> bool:
        """Whether a call model can take this tokenizer as it is."""
        return all(self.bpe.token_to_id(token) is not None for token in _SPARE_TOKENS)

    def vocabulary(self, calls: Sequence[Call]) -> Vocabulary:
        return with_roles(self.bpe, _SPARE_TOKENS, calls)

    def projected(self, vocabulary: Vocabulary, width: int) -> Tensor:
        """At most `width` columns for another BPE: principal components of its tokens' means."""
        pieces = self.bpe.encode_batch(vocabulary.texts(), add_special_tokens=False)
        # A tokenizer may drop a token's whole text, as BERT's drops a space.
        rows = (self.embeddings[piece.ids or [0]] for piece in pieces)
        vectors = torch.stack([own.mean(dim=0) for own in rows])
        vectors -= vectors.mean(dim=0)
        components: Tensor = torch.linalg.svd(vectors, full_matrices=False).U
        return components[:, :width].clone()


def _file(source: str, name: str) -> str:
    if Path(source).is_dir():
        if not Path(source, name).is_file():
            raise InputError(f"{source} has no {name}")
        return str(Path(source, name))
    require("huggingface_hub", extra="train", purpose=f"downloading {source}")
    from huggingface_hub import constants, hf_hub_download

    try:
        return hf_hub_download(source, name)
    except Exception as error:  # the Hub's own errors, and its HTTP client's
        raise_if_full(error, constants.HF_HUB_CACHE)
        raise SetupError(
            f"{source} is not a folder, and the Hugging Face Hub did not give its {name} "
            f"({type(error).__name__}): give --pretrained a folder with the model's files"
        ) from None
