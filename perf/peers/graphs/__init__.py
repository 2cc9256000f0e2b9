"""The peers as graphs for ONNX Runtime on a CPU, written node by node as our own network's are.

An encoder's graph takes one sequence of any length, so a single session serves every call and none
is padded to another's length. Attention, rotary positions and GELU are ONNX Runtime's fused
operators, placed here and not left for its optimiser to recognise in a trace.
"""

from perf.peers.graphs.export import KINDS, encoder_graph, heads_graph
from perf.peers.graphs.sessions import PeerSessions

__all__ = ["KINDS", "PeerSessions", "encoder_graph", "heads_graph"]
