"""DINOv2's transformer as an ONNX graph, built from the makers' weights, with 8-bit products."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from qsvm_qgis.core.texture.recipe import FEATURES

_LAYERS, _HEADS, _EPSILON = 12, 6, 1e-6
# Weights take 7 bits: with 8, the 16-bit sums of processors without VNNI would overflow.
_WEIGHT_LEVELS = 63
_FUSED = "com.microsoft"  # ONNX Runtime's own operators

Weights = Mapping[str, np.ndarray]


class _Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        result = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def linear(self, tokens: str, weight: np.ndarray, bias: np.ndarray) -> str:
        """`weight` is (outputs, inputs). Each output has its own scale."""
        # Half of each column's size is moved from the weights to the inputs, so both round better.
        sizes = np.mean(weight**2, axis=0) ** 0.25
        tokens, weight = self.add("Mul", tokens, sizes), weight / sizes
        scales = np.abs(weight).max(axis=1) / _WEIGHT_LEVELS
        levels = np.round(weight.T / scales).astype(np.int8)
        return self.add("DynamicQuantizeMatMul", tokens, levels, scales, "", bias, domain=_FUSED)

    def normalised(self, tokens: str, *gain_and_bias: np.ndarray) -> str:
        return self.add("LayerNormalization", tokens, *gain_and_bias, epsilon=_EPSILON)

    def _constant(self, array: np.ndarray) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(array), name))
        return name


def transformer(weights: Weights) -> bytes:
    """From `tokens` (1, n, FEATURES), the class token first, to the last layer after its norm."""
    graph, tokens = _Graph(), "tokens"
    for layer in range(_LAYERS):
        prefix = f"encoder.layer.{layer}."
        own = {name.removeprefix(prefix): array for name, array in weights.items()}
        tokens = _block(graph, tokens, own)
    result = graph.normalised(tokens, weights["layernorm.weight"], weights["layernorm.bias"])
    source, target = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, "n", FEATURES])
        for name in ("tokens", result)
    )
    whole = helper.make_graph(graph.nodes, "dinov2", [source], [target], graph.constants)
    operators = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
    return helper.make_model(whole, opset_imports=operators, ir_version=8).SerializeToString()


def _block(graph: _Graph, tokens: str, weights: Weights) -> str:
    """A norm's gain and a layer's scale go into the weights beside them, and cost nothing."""

    def after_norm(values: str, name: str, norm: str) -> str:
        weight, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        gain, shift = weights[f"{norm}.weight"], weights[f"{norm}.bias"]
        return graph.linear(values, weight * gain, bias + (weight * shift).sum(axis=1))

    def scaled(values: str, name: str, layer_scale: str) -> str:
        scale = weights[f"{layer_scale}.lambda1"]
        weight, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        return graph.linear(values, weight * scale[:, None], bias * scale)

    ones = np.ones(FEATURES, np.float32)
    normal = graph.normalised(tokens, ones)
    parts = [
        after_norm(normal, f"attention.attention.{part}", "norm1")
        for part in ("query", "key", "value")
    ]
    attended = graph.add("MultiHeadAttention", *parts, num_heads=_HEADS, domain=_FUSED)
    tokens = graph.add("Add", tokens, scaled(attended, "attention.output.dense", "layer_scale1"))
    hidden = after_norm(graph.normalised(tokens, ones), "mlp.fc1", "norm2")
    hidden = graph.add("Gelu", hidden, domain=_FUSED)
    return graph.add("Add", tokens, scaled(hidden, "mlp.fc2", "layer_scale2"))
