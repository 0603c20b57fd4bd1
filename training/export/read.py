"""A bundle back into a network, so that training can go on from it."""

from collections.abc import Iterator

import numpy as np
import onnx
import torch
from msgspec.structs import replace
from numpy.typing import NDArray
from onnx import numpy_helper
from safetensors.torch import load_file
from torch import nn

from ...models.bundle.base import TOP_WEIGHTS, TRUNK, Bundle, Shape
from ...support.errors import TriageError
from ..nn.network import Layer, Network, Top, Trunk
from ..nn.word_table import WordTable

# The operators whose constant inputs are parameters as they stand.
_WITH_PARAMETERS = {"Slice", "LayerNormalization", "MultiHeadAttention", "Add", "BiasGelu"}


def read_network(bundle: Bundle) -> tuple[Network, WordTable]:
    """An int8 trunk comes back with its weights rounded, just as they are served."""
    manifest = bundle.manifest
    if not (shape := manifest.shape):
        raise TriageError(f"{bundle.id} has no trunk and top that training can go on from")
    graph = onnx.load(bundle.path(TRUNK)).graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    scales = constants["word_scales"]
    words = WordTable(constants["word_codes"].astype(np.uint8).reshape(*scales.shape, -1), scales)

    positions, *parameters = (torch.tensor(array) for array in _parameters(graph, constants))
    norm = nn.LayerNorm(shape.width, shape.norm_epsilon)
    layers = [*map(Layer, _layer_shapes(graph, constants, shape))]
    trunk = Trunk(torch.from_numpy(words.vectors()), positions, norm, layers, 0.0)
    with torch.no_grad():
        stored = nn.utils.parameters_to_vector([positions, *parameters])
        sizes = [weights.numel() for weights in trunk.parameters()]
        for weights, values in zip(trunk.parameters(), stored.split(sizes), strict=True):
            weights.copy_(values.view_as(weights))
    top = Top(shape, [Layer(shape) for _ in range(manifest.top_layers)])
    top.load_state_dict(load_file(bundle.path(TOP_WEIGHTS)))
    return Network(trunk, top).eval(), words


def _layer_shapes(
    graph: onnx.GraphProto, constants: dict[str, NDArray], top: Shape
) -> Iterator[Shape]:
    """Pruning leaves each layer its own number of heads and of neurons."""
    heads = (node.attribute[0].i for node in graph.node if node.op_type == "MultiHeadAttention")
    biases = (constants[node.input[1]] for node in graph.node if node.op_type == "BiasGelu")
    for count, bias in zip(heads, biases, strict=True):
        yield replace(top, heads=count, inner_width=len(bias))


def _parameters(graph: onnx.GraphProto, constants: dict[str, NDArray]) -> Iterator[NDArray]:
    """The graph uses them in the order in which the network declares them."""
    for node in graph.node:
        own = [constants[name] for name in node.input if name in constants]
        if node.op_type == "MatMulIntegerToFloat":
            codes, _, steps, _ = own
            yield np.ascontiguousarray((codes * steps).T)
        elif node.op_type == "MatMul":
            yield np.ascontiguousarray(own[0].T)
        elif node.op_type in _WITH_PARAMETERS:
            yield from (array for array in own if array.ndim and array.dtype == np.float32)
