"""How well redaction finds what it should."""
