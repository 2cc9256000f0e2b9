"""Chooses the records whose labels would teach a model most, or are likely to be wrong."""
