"""Checks an exported network's files, outside the server that runs it."""

from utterly_runtime.bundle import PROBE
from utterly_runtime.kinds import kind_of
from utterly_runtime.probe import check_probe
from utterly_runtime.serving.layout import GRAPH, Version


def check_network_files(network: Version) -> None:
    """A network on the Python back end runs the probe itself, as it loads.

    A native one cannot, and a front may not call it before taking over. So its graph runs here.
    """
    for name in network.bundle.files:
        network.bundle.read(name)
    if (graph := network.deployment.graph) and PROBE in network.bundle:
        from utterly_runtime.engines.onnx_session import open_session

        kind = kind_of(network.bundle)
        with network.bundle.parsing(f"../{GRAPH}"):
            run = open_session(network.path / GRAPH, 1)
        check_probe(kind.model(kind.graph_engine(run, graph, overlap=False)))
