"""Counts of labels over time and by any column, from files of results."""
