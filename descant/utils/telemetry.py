"""Opt out of the telemetry of Descant's dependencies."""

import os

# Each library reads its variable once, on import. ONNX Runtime's `disable_telemetry_events()` stops
# neither its uploads nor its device identifier. The Hub's variable also covers `hf_xet`.
OPT_OUT_VARIABLES = {
    "GRADIO_ANALYTICS_ENABLED": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
}


def disable_telemetry() -> None:
    """Set `OPT_OUT_VARIABLES` for this process and its children."""
    os.environ.update(OPT_OUT_VARIABLES)
