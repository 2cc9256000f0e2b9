"""What the torch engines of both kinds share on a GPU: the device, and the self-check."""
