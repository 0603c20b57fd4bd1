"""The trunk, the top and exits as ONNX graphs, in fp32 or in int8 with a scale for each token.

ONNX Runtime's own dynamic quantisation takes one scale a batch, which would make a post's level
depend on its neighbours. The graphs take no mask: every row of a batch has the same length."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, cast

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from ...models.bundle.base import WORDS
from ...models.decision.targets import OUTPUTS
from ..nn.network import Layer, Top, Trunk
from ..nn.word_table import WordTable
from ..screen.network import ExitNetwork

_RUNTIME = "com.microsoft"
# 7-bit weights: without VNNI, x86 sums pairs of products in 16 bits, and 8 would saturate.
WEIGHT_LIMIT = 63
_EXIT_OUTPUTS = ("embedding", "logits", "needs", "log_spread")


def write_trunk(trunk: Trunk, words: WordTable, path: Path, int8: bool) -> None:
    graph = Graph(int8)
    length = graph.node("Shape", "tokens", start=1)
    positions = graph.node("Slice", graph.constant(trunk.positions), graph.constant([0]), length)
    vectors = graph.look_up(words, path.with_name(WORDS))
    hidden = graph.normalise(graph.node("Add", vectors, positions), trunk.norm)
    tokens = helper.make_tensor_value_info("tokens", TensorProto.INT64, ["posts", "length"])
    graph.save(path, tokens, {"hidden": graph.layers(hidden, trunk.layers)})


def write_top(top: Top, path: Path, int8: bool) -> None:
    graph = Graph(int8)
    hidden = graph.layers("hidden", top.layers)
    attention = graph.node("MatMul", hidden, graph.constant(top.query))
    weighted = graph.node("Mul", hidden, graph.node("Softmax", attention, axis=1))
    embedding = graph.node("ReduceSum", weighted, graph.constant([1]), keepdims=0)
    outputs = {"embedding": embedding}
    for name, head in zip(("logits", "needs"), top.all_heads, strict=False):
        weight, bias = graph.constant(head.weight), graph.constant(head.bias)
        outputs[name] = graph.node("Gemm", embedding, weight, bias, transB=1)
    shape = ["posts", "length", top.shape.width]
    graph.save(path, helper.make_tensor_value_info("hidden", TensorProto.FLOAT, shape), outputs)


def write_exit(network: ExitNetwork, width: int, path: Path) -> None:
    """`width` is the embedding's. In fp32: whitening would magnify the rounding of int8."""
    graph = Graph(int8=False)
    first_axis = graph.constant([1])
    tokens = graph.node("Relu", graph.linear("input", *network.folded(network.projection)))
    peak = graph.node("ReduceMax", tokens, first_axis, keepdims=0)
    pooled = graph.normalise(graph.node("Concat", graph.mean(tokens), peak, axis=1), network.norm)
    from_pooled = graph.linear(pooled, network.from_pooled.weight, network.from_pooled.bias)
    from_mean = graph.linear(graph.mean("input"), *network.folded(network.from_mean))
    hidden = graph.node("Gelu", graph.node("Add", from_pooled, from_mean))
    out = graph.linear(hidden, network.out.weight, network.out.bias)
    edges = [0, width, width + OUTPUTS, network.out.out_features - 1, network.out.out_features]
    outputs = {
        name: graph.node("Slice", out, graph.constant([a]), graph.constant([b]), first_axis)
        for name, (a, b) in zip(_EXIT_OUTPUTS, pairwise(edges), strict=True)
    }
    shape = ["posts", "length", len(network.centre)]
    graph.save(path, helper.make_tensor_value_info("input", TensorProto.FLOAT, shape), outputs)


def save_graph(
    path: Path,
    nodes: list[onnx.NodeProto],
    constants: list[TensorProto],
    source: onnx.ValueInfoProto,
    outputs: dict[str, str],
) -> None:
    nodes = nodes + [helper.make_node("Identity", [v], [name]) for name, v in outputs.items()]
    results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
    graph = helper.make_graph(nodes, path.stem, [source], results, constants)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(_RUNTIME, 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    path.write_bytes(model.SerializeToString())


def stored_in(
    path: Path, offset: int, length: int, name: str, data_type: int, shape: Sequence[int]
) -> TensorProto:
    """A constant whose bytes are in another file of the graph's folder."""
    tensor = TensorProto(name=name, data_type=data_type, dims=shape)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": path.name, "offset": offset, "length": length}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


class Graph:
    """An ONNX graph that is being built."""

    def __init__(self, int8: bool) -> None:
        self._int8 = int8
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, value: Any) -> str:
        array = value.detach().numpy() if isinstance(value, Tensor) else np.asarray(value)
        self._constants.append(numpy_helper.from_array(array, f"constant_{len(self._constants)}"))
        return self._constants[-1].name

    def look_up(self, words: WordTable, path: Path) -> str:
        """The table goes in a file of its own, which stays the same when the layers change."""
        count, blocks, block_size = words.codes.shape
        parts = [
            ("word_codes", TensorProto.UINT4, blocks * block_size, words.packed_codes()),
            ("word_scales", TensorProto.FLOAT, blocks, words.scales.tobytes()),
        ]
        with path.open("wb") as file:
            for name, data_type, columns, content in parts:
                place = file.tell(), len(content)
                self._constants.append(stored_in(path, *place, name, data_type, [count, columns]))
                file.write(content)
        zero_points = helper.make_tensor(
            "word_zeros",
            TensorProto.UINT4,
            [count, blocks],
            b"\x88" * ((count * blocks + 1) // 2),
            raw=True,
        )
        self._constants.append(zero_points)
        return self.node(
            "GatherBlockQuantized",
            "word_codes",
            "tokens",
            "word_scales",
            "word_zeros",
            block_size=block_size,
            domain=_RUNTIME,
        )

    def layers(self, hidden: str, layers: nn.ModuleList) -> str:
        for layer in cast(Sequence[Layer], layers):
            attended = self.product(self._attend(hidden, layer), layer.attention_out.weight)
            hidden = self._add_and_norm(hidden, attended, layer.attention_out, layer.attention_norm)
            expanded = self.product(hidden, layer.expand.weight)
            expanded = self.node(
                "BiasGelu", expanded, self.constant(layer.expand.bias), domain=_RUNTIME
            )
            contracted = self.product(expanded, layer.contract.weight)
            hidden = self._add_and_norm(hidden, contracted, layer.contract, layer.out_norm)
        return hidden

    def linear(self, rows: str, weight: Tensor, bias: Tensor) -> str:
        return self.node("Add", self.product(rows, weight), self.constant(bias))

    def mean(self, rows: str) -> str:
        """Over tokens. ReduceMean rounds differently in a batch of one, which could decide
        whether a post ends at an exit."""
        length = self.node("Shape", rows, start=1, end=2)
        share = self.node("Reciprocal", self.node("Cast", length, to=TensorProto.FLOAT))
        return self.node("MatMul", self.node("Expand", share, length), rows)

    def normalise(self, rows: str, norm: nn.LayerNorm) -> str:
        weight, bias = self.constant(norm.weight), self.constant(norm.bias)
        return self.node("LayerNormalization", rows, weight, bias, epsilon=norm.eps)

    def save(self, path: Path, source: onnx.ValueInfoProto, outputs: dict[str, str]) -> None:
        save_graph(path, self._nodes, self._constants, source, outputs)

    def _attend(self, hidden: str, layer: Layer) -> str:
        projection = layer.query_key_value
        parts = self._products(hidden, projection.weight.chunk(3))
        bias, heads = self.constant(projection.bias), layer.shape.heads
        return self.node("MultiHeadAttention", *parts, bias, num_heads=heads, domain=_RUNTIME)

    def _add_and_norm(self, hidden: str, branch: str, last: nn.Linear, norm: nn.LayerNorm) -> str:
        summed = self.node("Add", self.node("Add", branch, self.constant(last.bias)), hidden)
        return self.normalise(summed, norm)

    def product(self, rows: str, weight: Tensor) -> str:
        return self._products(rows, [weight])[0]

    def _products(self, rows: str, weights: Sequence[Tensor]) -> list[str]:
        """`rows` times each transposed weight. The next operator adds the bias."""
        if not self._int8:
            return [self.node("MatMul", rows, self.constant(weight.T)) for weight in weights]
        peak = self.node("ReduceMax", self.node("Abs", rows), self.constant([-1]))
        peak = self.node("Add", peak, self.constant(np.float32(1e-9)))
        step, zero = self.constant(np.float32(1 / 127)), self.constant(np.uint8(128))
        codes = self.node("QuantizeLinear", self.node("Div", rows, peak), step, zero)
        products = []
        for weight in weights:
            matrix = weight.detach().numpy().T
            steps = np.maximum(np.abs(matrix).max(axis=0), 1e-9) / WEIGHT_LIMIT
            weight_codes = self.constant(np.rint(matrix / steps).astype(np.int8))
            inputs = (codes, weight_codes, step, self.constant(steps), zero)
            product = self.node("MatMulIntegerToFloat", *inputs, domain=_RUNTIME)
            products.append(self.node("Mul", product, peak))
        return products
