"""From files to calls. `reader` is the way in."""
