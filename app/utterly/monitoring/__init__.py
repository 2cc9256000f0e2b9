"""Whether a model still meets records like those that it was validated on."""
