"""The `calls_live` model. It keeps nothing between requests, so any replica takes any update.

A long update, such as a whole call sent again, must not hold up the short ones. So it runs only
in a batch by itself, and only while another instance is left for them. It cannot be handed to a
thread instead: answering from one crashes the server (seen in 2.51).
"""

import json
import socket
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property

from utterly_runtime.calls.joined import JoinedUtterances
from utterly_runtime.calls.kind import CallKind
from utterly_runtime.calls.packing import SpannedTokens
from utterly_runtime.live.records import StepReply
from utterly_runtime.live.state import LiveState
from utterly_runtime.live.step import LiveScorer
from utterly_runtime.serving import locks as locks
from utterly_runtime.serving.front import BusyError, Front, Received
from utterly_runtime.serving.layout import Version
from utterly_runtime.serving.metrics import Metrics
from utterly_runtime.serving.remote import remote_model
from utterly_runtime.wire import Outputs, Tensors
from utterly_runtime.wire.calls import encode_step_reply
from utterly_runtime.wire.utterances import decode_utterances

_Update = tuple[LiveState, JoinedUtterances]
_Tokenized = tuple[LiveState, SpannedTokens]

_SHORT_BYTES = 16_384  # of text, with a byte for each utterance: about 4,000 tokens


class LiveFront(Front[_Update, _Tokenized, StepReply]):
    def initialize(self, args: dict[str, str]) -> None:
        groups = json.loads(args["model_config"])["instance_group"]
        self._long_slots = max(sum(group["count"] for group in groups) - 1, 1)
        super().initialize(args)

    def open(self, version: Version, metrics: Metrics) -> None:
        self._model = remote_model(CallKind(version.bundle), version.deployment, metrics)

    def admit(self, received: list[Received]) -> AbstractContextManager[object]:
        if not (long := [index for index, update in enumerate(received) if _is_long(update)]):
            return nullcontext()
        readable = sum(not isinstance(update, Exception) for update in received)
        slot = self._claim_slot() if len(long) == readable else None
        for index in long[1:] if slot else long:
            received[index] = BusyError("no room for a long update now: retry, or send it in parts")
        return slot or nullcontext()

    def _claim_slot(self) -> socket.socket | None:
        slots = (locks.claim(f"long-update/{slot}") for slot in range(self._long_slots))
        return next(filter(None, slots), None)

    @cached_property
    def _scorer(self) -> LiveScorer:
        # A state's fingerprint holds the precision, which only the loaded network knows.
        return LiveScorer(self._model)

    def read(self, tensors: Tensors) -> _Update:
        utterances = decode_utterances(tensors)
        return self._scorer.read_state(tensors["state"][0]), utterances

    def tokenize(self, items: Sequence[_Update]) -> Iterator[tuple[_Tokenized, int]]:
        tokenized = self._model.tokenizer.encode_joined([utterances for _, utterances in items])
        for (state, _), new in zip(items, tokenized, strict=True):
            yield (state, new), len(new.tokens)

    def answer(self, items: Iterable[_Tokenized]) -> Iterable[StepReply]:
        return self._scorer.advance(items)

    def write(self, item: _Update, answer: StepReply, wanted: Sequence[str]) -> Outputs:
        return encode_step_reply(answer, wanted)


def _is_long(update: Received) -> bool:
    if isinstance(update, Exception):
        return False
    texts = update.tensors["text"]
    return sum(map(len, texts)) + len(texts) > _SHORT_BYTES
