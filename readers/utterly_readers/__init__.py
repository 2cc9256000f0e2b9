"""From users' files to records. `calls` and `tickets` are the two ways in."""
