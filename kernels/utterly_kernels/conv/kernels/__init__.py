"""The conv's kernels, each beside its launcher."""
