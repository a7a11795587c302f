"""From a torch network to the ONNX graph that a model's file holds, and back to go on training."""

import logging
import warnings
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from onnx.numpy_helper import to_array
from onnxruntime import quantization
from torch import Tensor, nn

from pslib.training.networks import Outputs, fold


def export(network: nn.Module, inputs: dict[str, Tensor]) -> bytes:
    """A graph for pictures of any size. This folds the network's batch norms into its convolutions."""
    fold(network.eval())
    axes = {name: {0: "pictures", 1: f"{name}_rows", 2: f"{name}_columns"} for name in inputs}
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "network.onnx")
        # Tracing takes a tenth of the time of torch.export, and keeps the parameters' names.
        torch.onnx.export(
            network,
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=list(Outputs._fields),
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
        return path.read_bytes()


class _Pictures(quantization.CalibrationDataReader):
    def __init__(self, batches: Iterable[np.ndarray]) -> None:
        self.inputs = ({"pixels": pixels} for pixels in batches)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.inputs, None)


def quantise(graph: bytes, batches: Iterable[np.ndarray]) -> bytes:
    """The graph in eight-bit integers, with ranges that suit these batches of pixels."""
    with TemporaryDirectory() as folder:
        source, target = Path(folder, "float.onnx"), Path(folder, "integer.onnx")
        source.write_bytes(graph)
        logging.disable(logging.WARNING)  # the quantiser gives advice through the root logger
        try:
            quantization.quantize_static(
                source,
                target,
                _Pictures(batches),
                quant_format=quantization.QuantFormat.QOperator,
                op_types_to_quantize=["Conv", "Relu", "Add", "MaxPool", "GlobalAveragePool", "Resize"],
                activation_type=quantization.QuantType.QUInt8,
                per_channel=True,
                reduce_range=True,  # seven-bit weights cannot overflow the 16-bit sums of AVX2
                extra_options={"CalibMovingAverage": True, "CalibMovingAverageConstant": 0.2},
            )
        finally:
            logging.disable(logging.NOTSET)
        return target.read_bytes()


def weights_of(graph: bytes) -> dict[str, Tensor]:
    """The parameters of the folded network that made a graph, whether or not it was quantised."""
    inside = onnx.load_from_string(graph).graph
    stored = {one.name: to_array(one) for one in inside.initializer}
    weights = {name: values for name, values in stored.items() if name.endswith(("weight", "bias"))}
    for node in inside.node:
        if node.op_type == "QLinearConv":
            _, input_scale, _, filters, filter_scales, _, _, _, bias = node.input
            scales = stored[filter_scales]
            weights[filters.removesuffix("_quantized")] = (stored[filters].T * scales).T
            weights[bias.removesuffix("_quantized")] = stored[bias] * scales * stored[input_scale]
    return {name: torch.tensor(values, dtype=torch.float32) for name, values in weights.items()}
