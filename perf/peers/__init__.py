"""The transformers that we measure against, each under our two heads.

Every peer is its library's own module, and can run in two ways. `padded` is the library's forward.
`unpadded` is the same function of the same weights on a packed stream, with fused attention: the
best that we know how to do for it in torch. `graphs` writes it once more, for ONNX Runtime.
"""

from perf.peers.encoder import Encoder, Size
from perf.peers.longformer import Longformer
from perf.peers.minilm import MiniLm
from perf.peers.modernbert import ModernBert
from perf.peers.network import PeerNetwork
from perf.peers.nystromformer import Nystromformer
from perf.peers.performer import Performer
from perf.peers.reformer import Reformer

# These read a call whole, and the experiments train them.
ENCODERS: dict[str, type[Encoder]] = {
    "Longformer": Longformer,
    "Nyströmformer": Nystromformer,
    "Performer": Performer,
    "Reformer": Reformer,
    "ModernBERT": ModernBert,
}
TIMED_ENCODERS: dict[str, type[Encoder]] = {**ENCODERS, "MiniLM": MiniLm}

__all__ = ["ENCODERS", "TIMED_ENCODERS", "Encoder", "PeerNetwork", "Size"]
