"""Scores a model on labelled data, beside a baseline if one is asked for."""
