"""A pretrained text encoder, from the Hugging Face Hub or a folder."""

import copy
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from utterly_models.teachers.windows import batches_of, windows_of
from utterly_models.training.loop import has_fast_bf16
from utterly_runtime.arrays import Float32, Int32
from utterly_runtime.disk import raise_if_full
from utterly_runtime.errors import InputError, SetupError
from utterly_runtime.extras import require

# Attention costs little at this length, and sentence encoders were trained on no more.
_WINDOW = 256
_BATCH_TOKENS = {"cpu": 2_048, "cuda": 32_768}
_POOLING = "1_Pooling/config.json"  # where a sentence-transformers model says how it pools


@dataclass(frozen=True, eq=False)
class Encoder:
    name: str  # on the Hub, or of its folder
    digest: str  # of its weights
    tokenizer: Any
    # The token table stays outside the layers. It is never trained, and may be most of the model.
    table: Tensor
    layers: nn.Module
    pools_first: bool  # whether a text's embedding is its first token's, and not the mean
    ends: tuple[list[int], list[int]]  # the special tokens before and after a text
    window: int  # the most tokens between them

    @classmethod
    def load(cls, source: str, device: torch.device) -> "Encoder":
        tokenizer, model, pooling = _open(source)
        digest = hashlib.sha256()
        for name, weight in model.state_dict().items():
            if "pooler" not in name:  # unused, and drawn at random where the file has none
                digest.update(weight.contiguous().numpy())
        table = model.get_input_embeddings().weight.detach().to(device)
        model.set_input_embeddings(nn.Embedding(1, table.shape[1], _freeze=True))
        for module in model.modules():
            if isinstance(module, nn.Dropout):  # on a CPU its draws would take a fifth of a step
                module.p = 0.0
        probe = tokenizer("a", return_special_tokens_mask=True)
        own = np.flatnonzero(np.equal(probe["special_tokens_mask"], 0))
        ends = probe["input_ids"][: own[0]], probe["input_ids"][own[-1] + 1 :]
        positions = getattr(model.config, "max_position_embeddings", _WINDOW + 2) - 2
        return cls(
            Path(source).resolve().name if Path(source).is_dir() else source,
            digest.hexdigest(),
            tokenizer,
            table,
            model.to(device).eval(),
            bool(pooling.get("pooling_mode_cls_token")) or pooling.get("pooling_mode") == "cls",
            ends,
            min(_WINDOW, positions, tokenizer.model_max_length) - sum(map(len, ends)),
        )

    @property
    def width(self) -> int:
        return int(getattr(self.layers.config, "hidden_size"))  # noqa: B009

    @property
    def batch_tokens(self) -> int:
        return _BATCH_TOKENS[self.table.device.type]

    @cached_property
    def _frozen(self) -> nn.Module:
        return self.for_inference(self.layers)

    def for_inference(self, layers: nn.Module) -> nn.Module:
        """A copy that runs about half as fast again, and cannot be trained."""
        fast: Any = copy.deepcopy(layers).eval()
        if fast._supports_sdpa:
            fast.set_attn_implementation("sdpa")
        copied: nn.Module = fast.bfloat16() if has_fast_bf16(self.table.device) else fast
        return copied

    def tokens(self, texts: Sequence[str]) -> list[Int32]:
        if not texts:
            return []
        found = self.tokenizer(list(texts), add_special_tokens=False, verbose=False)["input_ids"]
        return [np.array(ids, np.int32) for ids in found]

    def states(self, layers: nn.Module, windows: Sequence[Int32]) -> tuple[Tensor, Tensor]:
        """The last layer [B, L, width] and its mask. A text starts at `len(self.ends[0])`."""
        rows = [torch.tensor([*self.ends[0], *own.tolist(), *self.ends[1]]) for own in windows]
        device = self.table.device
        ids = nn.utils.rnn.pad_sequence(rows, batch_first=True).long().to(device)
        mask = (torch.arange(ids.shape[1]) < torch.tensor([[len(r)] for r in rows])).to(device)
        with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bf16(device)):
            output = layers(
                inputs_embeds=self.table[ids].to(next(layers.parameters()).dtype),
                attention_mask=mask.long(),
            )
        return output.last_hidden_state.float(), mask

    @torch.no_grad()
    def embed(self, texts: Sequence[str]) -> Float32:
        """Vectors of length 1. A long text's is the mean of its windows'."""
        tokens = self.tokens(texts)
        windows = [
            w for at, own in enumerate(tokens) for w in windows_of(at, len(own), self.window)
        ]
        sums = torch.zeros(len(texts), self.width)
        for batch in batches_of(windows, self.batch_tokens):
            read = [tokens[w.sequence][w.start : w.end] for w in batch]
            states, mask = self.states(self._frozen, read)
            pooled = states[:, 0] if self.pools_first else (states * mask[..., None]).sum(dim=1)
            owners = torch.tensor([window.sequence for window in batch])
            sums.index_add_(0, owners, functional.normalize(pooled).cpu())
        return functional.normalize(sums).numpy()


def _open(source: str) -> tuple[Any, Any, dict[str, Any]]:
    require("transformers", extra="train", purpose="a teacher")
    import transformers
    from huggingface_hub.constants import HF_HUB_CACHE
    from transformers.utils.hub import cached_file

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        # On a CPU, the fused attention's backward pass is the slower one.
        model = transformers.AutoModel.from_pretrained(
            source, dtype=torch.float32, attn_implementation="eager", trust_remote_code=False
        )
        pooling = cached_file(source, _POOLING, _raise_exceptions_for_missing_entries=False)
    except Exception as error:  # the library's own errors, the Hub's and its HTTP client's
        raise_if_full(error, HF_HUB_CACHE)
        cause = str(error).strip().partition("\n")[0]
        if Path(source).is_dir():
            raise InputError(f"the teacher {source} is not a transformers model: {cause}") from None
        raise SetupError(
            f"the teacher {source} is not a folder, and could not be had from the Hugging Face "
            f"Hub ({cause}): check its name and the network, or download it elsewhere and give "
            "--teacher its folder"
        ) from None
    if model.config.is_encoder_decoder or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"the teacher {source} is not a text encoder with its tokenizer")
    return tokenizer, model, json.loads(Path(pooling).read_bytes()) if pooling else {}
