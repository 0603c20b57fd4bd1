"""A network with some of its heads and neurons, refitted so that they stand in for the rest."""

from collections.abc import Sequence
from copy import deepcopy
from typing import cast

import torch
from msgspec.structs import replace
from torch import Tensor

from ...support.progress import with_progress
from ..nn.network import Layer, Network, Top, Trunk
from .ranking import Sublayer, inputs_of, sublayers, with_ones

_RIDGE = 1e-4


@torch.no_grad()
def cut(whole: Network, kept: Sequence[Tensor], batches: Sequence[Tensor]) -> Network:
    """`kept` has the units of each sublayer. The last layer becomes the top."""
    layers = [*map(_with_units, whole.layers, kept[::2], kept[1::2])]
    own, norm = whole.trunk, deepcopy(whole.trunk.norm)
    trunk = Trunk(own.words, own.positions.clone(), norm, layers[:-1], 0.0)
    top = Top(layers[-1].shape, layers[-1:])
    top.query, top.heads, top.need_heads = deepcopy(
        (whole.top.query, whole.top.heads, whole.top.need_heads)
    )

    # From the bottom up, so that each sublayer also mends the errors of those below it.
    wanted = [*map(whole.trunk.embed, batches)]
    found = list(wanted)
    for before, after in with_progress([*zip(whole.layers, layers, strict=True)], "Refitting"):
        steps = (Layer.attend, Layer.feed_forward)
        for step, old, new in zip(steps, sublayers([before]), sublayers([after]), strict=True):
            rows, targets = [], []
            with inputs_of([old.norm, new.last]) as seen:
                for n, hidden in enumerate(found):
                    wanted[n], _ = step(before, wanted[n]), step(after, hidden)
                    rows.append(with_ones(seen[new.last]))
                    targets.append((seen[old.norm] - hidden).flatten(0, 1))
            _refit(new, rows, targets)
            found = [
                new.norm(hidden + new.last(own[:, :-1]).view_as(hidden))
                for hidden, own in zip(found, rows, strict=True)
            ]
    return Network(trunk, top).eval()


def _with_units(layer: Layer, heads: Tensor, neurons: Tensor) -> Layer:
    size = layer.head_width
    shape = replace(layer.shape, heads=len(heads), inner_width=len(neurons), head_width=size)
    columns = (size * heads[:, None] + torch.arange(size)).flatten()
    thrice = torch.cat([columns + n * layer.attention_out.in_features for n in range(3)])
    state = layer.state_dict()
    for name, rows in (("query_key_value", thrice), ("expand", neurons)):
        state |= {key: state[key][rows] for key in (f"{name}.weight", f"{name}.bias")}
    for key, inputs in (("attention_out.weight", columns), ("contract.weight", neurons)):
        state[key] = state[key][:, inputs]
    smaller = Layer(shape).to(layer.expand.weight.device)
    smaller.load_state_dict(state)
    return smaller


def _refit(part: Sublayer, rows: Sequence[Tensor], targets: Sequence[Tensor]) -> None:
    pairs = zip(rows, targets, strict=True)
    moments = cast(
        Tensor, sum((own.T @ torch.cat([own, to], 1)).cpu().double() for own, to in pairs)
    )
    gram, products = moments.tensor_split([len(moments)], dim=1)
    gram.diagonal().add_(_RIDGE * gram.diagonal().mean())
    solution = torch.linalg.solve(gram, products).T
    part.last.load_state_dict({"weight": solution[:, :-1], "bias": solution[:, -1]})
