"""Opening an ONNX model."""

import os
from pathlib import Path
from typing import Any


def silence_onnxruntime() -> None:
    """Switch off onnxruntime's reports to Microsoft, which must be done before it is imported."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def open_session(graph: Path) -> Any:
    """A session that works on the calling thread alone.

    One input to a core is faster than one input across cores, and the sums do not depend on the number of cores.
    """
    silence_onnxruntime()
    import onnxruntime  # type: ignore[import-untyped]

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # It would plan, and keep, a block of memory for each length of input.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
