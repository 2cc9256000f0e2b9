"""A request's `speaker` and `text`: an element for each utterance, or all joined in one.

Triton Server makes a Python object of each element before a model sees it, so our clients join.
"""

from utterly_runtime.calls.joined import SEPARATOR, JoinedUtterances
from utterly_runtime.errors import InputError
from utterly_runtime.wire import Tensors, decode_texts


def encode_utterances(joined: JoinedUtterances) -> Tensors:
    return {"speaker": [joined.speakers], "text": [joined.texts]}


def separated(tensors: Tensors) -> Tensors:
    """The same inputs, with an element for each utterance."""
    if not separators_in(tensors):
        return tensors
    return {**tensors, **{name: tensors[name][0].split(SEPARATOR) for name in ("speaker", "text")}}


def separators_in(tensors: Tensors) -> int:
    """Of `speaker`, and as many of `text`, if the two are joined. Any other is bad UTF-8."""
    speakers, texts = tensors.get("speaker", ()), tensors["text"]
    if len(speakers) != 1 or len(texts) != 1:
        return 0
    count = speakers[0].count(SEPARATOR)
    return count if count and count == texts[0].count(SEPARATOR) else 0


def decode_utterances(tensors: Tensors) -> JoinedUtterances:
    speakers, texts = tensors["speaker"], tensors["text"]
    if len(speakers) != len(texts):
        raise InputError(
            f"speaker has {len(speakers)} elements and text has {len(texts)}: "
            "send one of each for every utterance"
        )
    if len(texts) == 0:
        raise InputError("the request has no utterances")
    length = len(texts) + separators_in(tensors)
    joined = JoinedUtterances(SEPARATOR.join(speakers), SEPARATOR.join(texts), length)
    if not (_is_valid(joined.speakers, length) and _is_valid(joined.texts, length)):
        for name in ("speaker", "text"):
            decode_texts(name, separated(tensors)[name])  # raises, naming the utterance
    return joined


def _is_valid(joined: bytes, length: int) -> bool:
    try:
        joined.replace(SEPARATOR, b" ", length - 1).decode()
    except UnicodeDecodeError:
        return False
    return True
