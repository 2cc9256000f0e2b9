"""Good callers on a server that is put through faults."""
