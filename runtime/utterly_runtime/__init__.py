"""All that lies between text and an engine, and between an engine and a result. No torch."""

import os

# Utterly sends nothing anywhere, and these libraries would. Each reads its switch when imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it would also hang a forked child at exit
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# transformers would ask a service to convert any teacher that has no safetensors.
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
