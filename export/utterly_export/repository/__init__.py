"""Writes model repositories for Triton Server. Imports no torch."""

from utterly_export.repository.options import ExportOptions
from utterly_export.repository.publishing import export_repository

__all__ = ["ExportOptions", "export_repository"]
