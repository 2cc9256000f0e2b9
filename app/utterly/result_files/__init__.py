"""Reads back the files that `analyze` and `route` write."""
