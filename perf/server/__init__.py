"""Benchmarks through a real Triton Server, raw text in and label names out."""
