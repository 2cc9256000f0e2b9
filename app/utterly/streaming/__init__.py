"""Labels for many live calls at once, from one stream of their events."""
