"""What a live step remembers of a call, and its bytes, which come back from an untrusted caller.

The bytes are base64, so that they can also travel in JSON. Decoded, and little-endian:

    checksum      uint32            CRC-32 of all that follows
    model         16 bytes          the fingerprint; these two fields are the same in every format
    tokens        uint64            in the call so far
    utterances    uint64            likewise
    unsettled     uint32            how many utterances a later word can still move
    tail          int32[]           the last min(tokens, left + right reach) tokens
    ends          int32[unsettled]  where in the tail each of those utterances ends
    maxima        float32[2, features]
    tally         float64[labels]   of the tokens' votes, if the model has any
"""

import binascii
import hashlib
import struct
import zlib
from dataclasses import dataclass, field

import numpy as np

from utterly_runtime.arrays import Float32, Int32
from utterly_runtime.calls.architecture import Architecture
from utterly_runtime.calls.votes import Tally
from utterly_runtime.engine import Precision
from utterly_runtime.errors import InputError
from utterly_runtime.live.records import StartAgainError

_FORMAT = 1
_CHECKSUM = struct.Struct("<I")
_COUNTS = struct.Struct("<QQI")
_FINGERPRINT_BYTES = 16

_MOST_BYTES = 1 << 20  # of any model's state
_MOST_TOKENS = 1 << 52  # JSON readers hold counts as doubles
_LARGEST_FEATURE = 1e18  # so that a head's sum stays finite in float32


@dataclass(frozen=True)
class LiveState:
    """A token is settled once its whole right reach has been heard. Only those are in a maximum."""

    tokens: int
    utterances: int
    tail: Int32  # the unsettled tokens, and their left reach
    unsettled_ends: Int32  # positions in `tail`
    call_maxima: Float32  # [features]
    open_maxima: Float32  # [features], of the first unsettled utterance
    tally: Tally = field(default_factory=lambda: np.zeros(0))  # of every token, settled or not


class StateFormat:
    """Reads and writes the states of one model at one precision."""

    def __init__(
        self, architecture: Architecture, bundle: str, precision: Precision, voted_labels: int = 0
    ) -> None:
        self._voted_labels = voted_labels
        self._architecture = architecture
        self._reach = architecture.reach
        identity = f"{_FORMAT} {bundle} {precision}".encode()
        self.fingerprint = hashlib.sha256(identity).digest()[:_FINGERPRINT_BYTES]

    def write(self, state: LiveState) -> bytes:
        content = b"".join(
            [
                self.fingerprint,
                _COUNTS.pack(state.tokens, state.utterances, len(state.unsettled_ends)),
                state.tail.astype("<i4").tobytes(),
                state.unsettled_ends.astype("<i4").tobytes(),
                state.call_maxima.astype("<f4").tobytes(),
                state.open_maxima.astype("<f4").tobytes(),
                state.tally.astype("<f8").tobytes(),
            ]
        )
        return binascii.b2a_base64(_CHECKSUM.pack(zlib.crc32(content)) + content, newline=False)

    def read(self, encoded: bytes) -> LiveState:
        """Raises StartAgainError for another model's state, and InputError for any other fault."""
        if not encoded:
            # Features come out of a ReLU, so zero is the maximum of nothing.
            nothing = np.zeros(self._architecture.features, np.float32)
            empty = np.zeros(0, np.int32)
            return LiveState(0, 0, empty, empty, nothing, nothing, np.zeros(self._voted_labels))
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
        kept = min(tokens, sum(self._reach))
        maxima_at = _COUNTS.size + 4 * (kept + unsettled)
        tally_at = maxima_at + 8 * self._architecture.features
        _require(len(body) == tally_at + 8 * self._voted_labels, "its length is wrong")
        integers = np.frombuffer(body[_COUNTS.size : maxima_at], "<i4")
        whole, part = np.frombuffer(body[maxima_at:tally_at], "<f4").reshape(2, -1)
        tally = np.frombuffer(body[tally_at:], "<f8")
        return LiveState(tokens, utterances, integers[:kept], integers[kept:], whole, part, tally)

    def _check(self, state: LiveState) -> None:
        tail, ends = state.tail, state.unsettled_ends
        _require(
            max(len(ends), 1) <= state.utterances <= state.tokens <= _MOST_TOKENS,
            "its counts disagree",
        )
        _require(
            ((tail >= 0) & (tail < self._architecture.vocabulary)).all(),
            "a token is outside the vocabulary",
        )
        bounds = np.concatenate([[max(len(tail) - self._reach.right, 0)], ends], dtype=np.int64)
        _require(
            bounds[-1] == len(tail) and (np.diff(bounds) > 0).all(),
            "its utterances do not tile its unsettled tokens",
        )
        part, whole = state.open_maxima, state.call_maxima
        _require(
            ((part >= 0) & (part <= whole) & (whole <= _LARGEST_FEATURE)).all(),
            "a maximum is out of range",
        )
        _require((np.abs(state.tally) <= _LARGEST_FEATURE).all(), "its tally is out of range")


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


def _require(holds: bool | np.bool_, cause: str) -> None:
    if not holds:
        raise _invalid(cause)


def _invalid(cause: str) -> InputError:
    return InputError(f"not a valid state: {cause}; send next_state back unchanged")
