"""Writes perf/report.md and its plots from the results. The prose is in `page.md`."""
