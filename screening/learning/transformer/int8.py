"""Running a scorer's 8-bit form, which needs no PyTorch."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import onnxruntime
from numpy.typing import NDArray

from screening.learning.transformer.windows import Engine


def int8_engine(graph: bytes, cores: int) -> Engine:
    """Each core takes whole batches, which wastes less than sharing each product among them."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    onnxruntime.disable_telemetry_events()  # Windows ignores the environment variable
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def run(batches: list[NDArray[Any]]) -> list[NDArray[Any]]:
        with ThreadPoolExecutor(cores) as threads:
            return list(threads.map(lambda ids: session.run(None, {"ids": ids})[0], batches))

    return run
