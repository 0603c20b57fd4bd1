"""The tagger's networks as ONNX graphs in int8, and back."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from ...places.tagger import CONTEXT_NETWORK, DISTANCES, FORMAT_VERSION, KNOWN_NAMES, WORD_NETWORK
from ...places.tagger_input import KnownNames
from ..export.graph import WEIGHT_LIMIT, Graph
from .network import LAYER_DISTANCES, LIMIT, MEANING_GAIN, ContextNetwork, WordNetwork

_STEP, _ZERO = np.float32(LIMIT / 127), np.uint8(128)


def write_tagger(
    word: WordNetwork, context: ContextNetwork, known: KnownNames, folder: Path
) -> None:
    folder.mkdir(parents=True)
    _write_word(word, folder / WORD_NETWORK)
    _write_context(context, folder / CONTEXT_NETWORK)
    np.save(folder / KNOWN_NAMES, known.entries)


def read_networks(folder: Path) -> tuple[WordNetwork, ContextNetwork]:
    """As `write_tagger` rounded them, to be trained further."""
    word, context = WordNetwork(), ContextNetwork()
    layers = [word.from_meanings, word.from_grams, word.out]
    _read(folder / WORD_NETWORK, layers, [word.grams, word.ranks, word.shapes])
    _read(
        folder / CONTEXT_NETWORK, [*context.layers, context.out], [context.settings, context.edge]
    )
    return word, context


@torch.no_grad()
def _read(path: Path, layers: list[Any], tables: list[Tensor]) -> None:
    """Layers and tables are listed in the order of their nodes."""
    graph = onnx.load(path).graph
    constants = {c.name: torch.tensor(numpy_helper.to_array(c)) for c in graph.initializer}
    layer = None
    for node in graph.node:
        own = [constants[name] for name in node.input if name in constants]
        if node.op_type == "MatMulIntegerToFloat":
            layer = layers.pop(0)
            layer.weight.copy_((own[0] * own[2]).T)
        elif node.op_type == "Add" and own and layer:
            layer.bias.copy_(own[0])
        elif node.op_type in ("Gather", "Concat") and own:
            is_coded = own[0].dtype == torch.uint8
            tables.pop(0).copy_(
                (own[0].float() - int(_ZERO)) * float(_STEP) if is_coded else own[0]
            )


def _write_word(word: WordNetwork, path: Path) -> None:
    graph = _FixedScaleGraph()
    hidden = graph.dense(graph.codes("meanings", MEANING_GAIN), word.from_meanings)
    table = np.clip(np.rint(word.grams.detach().numpy() / _STEP) + 128, 0, 255).astype(np.uint8)
    letters = graph.node("Flatten", graph.row(table, "grams"))
    added = graph.row(word.ranks, "ranks"), graph.row(word.shapes, "shapes")
    hidden = graph.node("Sum", hidden, graph.dense(letters, word.from_grams), *added)
    vectors = graph.dense(graph.codes(graph.node("Relu", hidden)), word.out)
    inputs = {
        "meanings": (TensorProto.FLOAT, ["words", word.from_meanings.in_features]),
        "grams": (TensorProto.INT64, ["words", "grams"]),
        "ranks": (TensorProto.INT64, ["words"]),
        "shapes": (TensorProto.INT64, ["words"]),
    }
    graph.write(path, inputs, graph.codes(vectors), TensorProto.UINT8)


def _write_context(context: ContextNetwork, path: Path) -> None:
    graph = _FixedScaleGraph()
    hidden = graph.node("DequantizeLinear", "vectors", graph.constant(_STEP), graph.constant(_ZERO))
    hidden = graph.node("Add", hidden, graph.row(context.settings, "settings"))
    hidden = graph.node("Concat", hidden, graph.constant(context.edge), axis=0)
    for layer, distance in zip(context.layers, LAYER_DISTANCES, strict=True):
        assert isinstance(layer, nn.Linear)
        window = graph.node("Gather", graph.codes(hidden), f"neighbours_{distance}")
        change = graph.node("Relu", graph.dense(graph.node("Flatten", window), layer))
        hidden = graph.node("Add", hidden, change)
    inputs = {
        "vectors": (TensorProto.UINT8, ["words", context.out.in_features]),
        "settings": (TensorProto.INT64, ["words"]),
        **{f"neighbours_{d}": (TensorProto.INT64, ["rows", 3]) for d in DISTANCES},
    }
    graph.write(path, inputs, graph.dense(graph.codes(hidden), context.out), TensorProto.FLOAT)


class _FixedScaleGraph(Graph):
    def __init__(self) -> None:
        super().__init__(int8=True)

    def codes(self, values: str, gain: float = 1) -> str:
        step = self.constant(np.float32(_STEP / gain))
        return self.node("QuantizeLinear", values, step, self.constant(_ZERO))

    def row(self, table: Tensor | NDArray[np.uint8], index: str) -> str:
        return self.node("Gather", self.constant(table), index)

    def dense(self, codes: str, layer: nn.Linear) -> str:
        matrix = layer.weight.detach().numpy().T
        steps = np.maximum(np.abs(matrix).max(axis=0), 1e-9) / WEIGHT_LIMIT
        constants = np.rint(matrix / steps).astype(np.int8), _STEP, steps, _ZERO
        product = self.node(
            "MatMulIntegerToFloat", codes, *map(self.constant, constants), domain="com.microsoft"
        )
        return (
            product if layer.bias is None else self.node("Add", product, self.constant(layer.bias))
        )

    def write(
        self, path: Path, inputs: dict[str, tuple[int, list[str | int]]], output: str, kind: int
    ) -> None:
        sources = [helper.make_tensor_value_info(name, *form) for name, form in inputs.items()]
        result = helper.make_tensor_value_info(output, kind, None)
        graph = helper.make_graph(self._nodes, path.stem, sources, [result], self._constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=10, model_version=FORMAT_VERSION
        )
        path.write_bytes(model.SerializeToString())
