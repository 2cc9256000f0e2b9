"""What a live step remembers of a call, and its bytes, which come back from an untrusted caller.

The bytes are base64, so that they can also travel in JSON. Decoded, and little-endian:

    checksum      uint32            CRC-32 of all that follows
    model         16 bytes          the fingerprint; these two fields are the same in every format
    tokens        uint64            in the call so far
    utterances    uint64            likewise
    unsettled     uint32            how many utterances a later word can still move
    tail          int32[]           the last min(tokens, receptive field) tokens
    ends          int32[unsettled]  where in the tail each of those utterances ends
    max_pooled    float32[2, features]
    tally         float64[labels]   of bag-of-words logits, if the model has any
"""

import binascii
import hashlib
import struct
import zlib
from operator import lt
from typing import NamedTuple, SupportsBytes

import numpy as np

from utterly_runtime.arrays import Bool, Float32, Int32
from utterly_runtime.calls.architecture import Architecture
from utterly_runtime.calls.bag_of_words import Tally
from utterly_runtime.engines.interface import Precision
from utterly_runtime.errors import InputError
from utterly_runtime.live.records import StartAgainError

_FORMAT = 1
_CHECKSUM = struct.Struct("<I")
_COUNTS = struct.Struct("<QQI")
_FINGERPRINT_BYTES = 16
_INT32, _FLOAT32, _FLOAT64 = np.dtype("<i4"), np.dtype("<f4"), np.dtype("<f8")

_MOST_BYTES = 1 << 20  # of any model's state
_MOST_TOKENS = 1 << 52  # JSON readers hold counts as doubles
_LARGEST_FEATURE = 1e18  # so that a head's sum stays finite in float32


class LiveState(NamedTuple):
    """A token is settled once all its right context has been heard. Only those are in a maximum."""

    model: bytes  # the fingerprint
    tokens: int
    utterances: int
    tail: Int32  # the unsettled tokens, and their left context
    unsettled_ends: Int32  # positions in `tail`
    max_pooled: Float32  # [2, features]: of the call, and of the first unsettled utterance
    tally: Tally  # of every token, settled or not

    def __bytes__(self) -> bytes:
        content = b"".join(
            [
                self.model,
                _COUNTS.pack(self.tokens, self.utterances, len(self.unsettled_ends)),
                self.tail.astype(_INT32, copy=False).tobytes(),
                self.unsettled_ends.astype(_INT32, copy=False).tobytes(),
                self.max_pooled.astype(_FLOAT32, copy=False).tobytes(),
                self.tally.astype(_FLOAT64, copy=False).tobytes(),
            ]
        )
        return binascii.b2a_base64(_CHECKSUM.pack(zlib.crc32(content)) + content, newline=False)


class StateFormat:
    """Reads the states of one model at one precision."""

    def __init__(
        self, architecture: Architecture, bundle: str, precision: Precision, bag_labels: int = 0
    ) -> None:
        self._bag_labels = bag_labels
        self._vocabulary, self._features = architecture.vocabulary, architecture.features
        self._receptive_field = architecture.receptive_field
        identity = f"{_FORMAT} {bundle} {precision}".encode()
        self.fingerprint = hashlib.sha256(identity).digest()[:_FINGERPRINT_BYTES]

    def read(self, state: SupportsBytes) -> LiveState:
        """Raises StartAgainError for another model's state, and InputError for any other fault."""
        if isinstance(state, LiveState) and state.model == self.fingerprint:
            return state
        if not (encoded := bytes(state)):
            # Features come out of a ReLU, so zero is the maximum of nothing.
            max_pooled, empty = np.zeros((2, self._features), np.float32), np.zeros(0, np.int32)
            tally = np.zeros(self._bag_labels)
            return LiveState(self.fingerprint, 0, 0, empty, empty, max_pooled, tally)
        content = _checked_content(encoded)
        if content[:_FINGERPRINT_BYTES] != self.fingerprint:
            raise StartAgainError(
                "start again: the state is from another model; send the call with an empty state"
            )
        state = self._unpack(content[_FINGERPRINT_BYTES:])
        self._check(state)
        return state

    def _unpack(self, body: bytes) -> LiveState:
        _require(len(body) >= _COUNTS.size, "it is too short")
        tokens, utterances, unsettled = _COUNTS.unpack_from(body)
        kept = min(tokens, sum(self._receptive_field))
        max_pooled_at = _COUNTS.size + 4 * (kept + unsettled)
        tally_at = max_pooled_at + 8 * self._features
        _require(len(body) == tally_at + 8 * self._bag_labels, "its length is wrong")
        integers: Int32 = np.ndarray(kept + unsettled, _INT32, body, _COUNTS.size)
        return LiveState(
            self.fingerprint,
            tokens,
            utterances,
            integers[:kept],
            integers[kept:],
            np.ndarray((2, self._features), _FLOAT32, body, max_pooled_at),
            np.frombuffer(body[tally_at:], _FLOAT64),
        )

    def _check(self, state: LiveState) -> None:
        tail, ends = state.tail, state.unsettled_ends
        _require(
            max(len(ends), 1) <= state.utterances <= state.tokens <= _MOST_TOKENS,
            "its counts disagree",
        )
        # Read as unsigned, a negative id is a huge one.
        _require(_all(tail.view("<u4") < self._vocabulary), "a token is outside the vocabulary")
        bounds = [max(len(tail) - self._receptive_field.right, 0), *ends.tolist()]
        _require(
            bounds[-1] == len(tail) and all(map(lt, bounds, bounds[1:])),
            "its utterances do not tile its unsettled tokens",
        )
        whole, part = state.max_pooled[0], state.max_pooled[1]
        _require(
            _all(part >= 0) and _all(part <= whole) and _all(whole <= _LARGEST_FEATURE),
            "a maximum is out of range",
        )
        _require(_all(abs(state.tally) <= _LARGEST_FEATURE), "its tally is out of range")


def _all(holds: Bool) -> bool:
    """`holds.all()`, in a third of the time."""
    return np.count_nonzero(holds) == len(holds)


def fingerprint_of(state: bytes) -> bytes:
    return _checked_content(state)[:_FINGERPRINT_BYTES]


def _checked_content(encoded: bytes) -> bytes:
    _require(len(encoded) <= _MOST_BYTES, "it is too long")
    try:
        decoded = binascii.a2b_base64(encoded, strict_mode=True)
    except binascii.Error:
        raise _invalid("it is not base64") from None
    checksum, content = decoded[: _CHECKSUM.size], decoded[_CHECKSUM.size :]
    _require(len(content) >= _FINGERPRINT_BYTES, "it is too short")
    _require(checksum == _CHECKSUM.pack(zlib.crc32(content)), "its checksum is wrong")
    return content


def _require(holds: bool, cause: str) -> None:
    if not holds:
        raise _invalid(cause)


def _invalid(cause: str) -> InputError:
    return InputError(f"not a valid state: {cause}; send next_state back unchanged")
