"""Runs NVIDIA's Triton Server on a model repository."""

from utterly.server.options import Ports, ServerOptions, ServerTls
from utterly.server.supervisor import Server, running_server

__all__ = ["Ports", "Server", "ServerOptions", "ServerTls", "running_server"]
