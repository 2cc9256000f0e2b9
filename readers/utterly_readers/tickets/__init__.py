"""From files to tickets. `reader` is the way in."""
