"""E-mail, and the new text in it."""
