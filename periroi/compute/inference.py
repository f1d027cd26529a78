"""Runs ONNX models on the CPU."""

from collections.abc import Mapping

import numpy as np
import onnxruntime


def onnx_session(
    model: bytes, external: Mapping[str, np.ndarray] | None = None, plan_memory: bool = True
) -> onnxruntime.InferenceSession:
    """Each call runs on its caller's thread alone, so that results do not depend on the core count."""
    onnxruntime.disable_telemetry_events()  # For a program that loaded onnxruntime before periroi.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = plan_memory
    options.log_severity_level = 3
    if external:
        buffers = [values.reshape(-1).view(np.uint8) for values in external.values()]
        options.add_external_initializers_from_files_in_memory([*external], buffers, [*map(len, buffers)])
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
