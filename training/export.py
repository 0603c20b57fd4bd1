"""A trained network into a bundle."""

import shutil
from pathlib import Path

import torch
from safetensors.torch import save

from ..models.bundle import TOKENIZER, TOP, TOP_WEIGHTS, TRUNK, Manifest, checksum
from ..models.decision import Calibration
from ..models.tokens import Windows
from .graph import write_top, write_trunk
from .network import Network, pad
from .recipe import Recipe
from .word_table import WordTable

_PROBES = (
    "Two of us are stuck in the attic on Weir Lane and the water is still coming up",
    "Orden de evacuación inmediata para todo el barrio del puerto",
    "避難所で毛布と水を配っています",
    "Thinking of everyone in the valley tonight",
    "new phone case arrived and it is very green",
)


def write_model(
    folder: Path, network: Network, words: WordTable, tokenizer: Path, int8: bool = True
) -> None:
    folder.mkdir(parents=True)
    shutil.copyfile(tokenizer, folder / TOKENIZER)
    write_trunk(network.trunk, words, folder / TRUNK, int8)
    write_top(network.top, folder / TOP, int8)
    weights = {name: value.half() for name, value in network.top.state_dict().items()}
    (folder / TOP_WEIGHTS).write_bytes(save(weights))


def describe(folder: Path, network: Network, recipe: Recipe, calibration: Calibration) -> Manifest:
    windows = Windows(folder / TOKENIZER, recipe.window_tokens)
    tokens, mask = pad([torch.tensor(windows.first(text)) for text in _PROBES])
    with torch.no_grad():
        logits = network.top.logits(network.top.embed(network.trunk(tokens, mask), mask))
    outputs = logits.sigmoid().double().round(decimals=3).tolist()
    return Manifest(
        name=recipe.name,
        files={path.name: checksum(path) for path in sorted(folder.iterdir())},
        window_tokens=recipe.window_tokens,
        shape=network.top.shape,
        top_layers=len(network.top.layers),
        calibration=calibration,
        probes=dict(zip(_PROBES, outputs, strict=True)),
    )
