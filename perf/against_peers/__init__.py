"""Our call network beside the transformers: latency, training steps and peak memory."""
