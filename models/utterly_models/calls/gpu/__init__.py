"""The call network at inference on a GPU: its paths, how a batch runs on one, and their trials."""
