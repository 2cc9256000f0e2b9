"""The front for live calls. It keeps nothing between requests, so any replica takes any update.

A long update, such as a whole call sent again, must not hold up the short ones. So it runs only
in a batch by itself, and only while another instance is left for them. It cannot be handed to a
thread instead: answering from one crashes the server (seen in 2.51).
"""

import json
import socket
from contextlib import AbstractContextManager, nullcontext

from utterly_runtime.serving import locks
from utterly_runtime.serving.front import Batch, Front
from utterly_runtime.serving.handlers import LiveHandler
from utterly_runtime.serving.receiving import Request

_SHORT_BYTES = 16_384  # of text, with a byte for each utterance: about 4,000 tokens


class LiveFront(Front):
    handler = LiveHandler
    has_shadow = False  # a state is of use only to the version that made it

    def initialize(self, args: dict[str, str]) -> None:
        groups = json.loads(args["model_config"])["instance_group"]
        slots = max(sum(group["count"] for group in groups) - 1, 1)
        self._slots = [f"long.update/{args['model_name']}/{slot}" for slot in range(slots)]
        super().initialize(args)

    def admit(self, batch: Batch) -> tuple[AbstractContextManager[object], list[int]]:
        long = [index for index, update in batch.items() if _is_long(update)]
        if long and len(long) == len(batch) and (slot := self._claim_slot()):
            return slot, long[1:]
        return nullcontext(), long

    def _claim_slot(self) -> socket.socket | None:
        return next(filter(None, map(locks.claim, self._slots)), None)


def _is_long(update: Request) -> bool:
    texts = update.tensors["text"]
    return sum(map(len, texts)) + len(texts) > _SHORT_BYTES
