"""Which heads and neurons a network can best do without.

This is the Optimal Brain Surgeon (Hassibi and Stork, 1993), one sublayer at a time. A unit is cheap
to remove if the others can stand in for it, or if the outputs hardly depend on what it writes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..nn.network import Layer, Network

_NEURONS_A_BLOCK = 32  # matrix products are fastest on whole multiples
_DAMPING = 1e-4


class Sublayer(NamedTuple):
    """Attention or the feed-forward part of a layer. Its units are heads or neurons."""

    first: nn.Linear
    last: nn.Linear
    norm: nn.LayerNorm
    unit: int  # how many inputs of `last` a unit gives
    block: int  # how many units are kept or removed together

    @property
    def weights_a_block(self) -> int:
        weights = self.first.weight.numel() + self.last.weight.numel()
        return weights * self.unit * self.block // self.last.in_features


def sublayers(layers: Iterable[Layer]) -> Iterator[Sublayer]:
    for layer in layers:
        attention = layer.query_key_value, layer.attention_out, layer.attention_norm
        yield Sublayer(*attention, layer.head_width, 1)
        block = min(_NEURONS_A_BLOCK, layer.expand.out_features)
        yield Sublayer(layer.expand, layer.contract, layer.out_norm, 1, block)


@contextmanager
def inputs_of(modules: Sequence[nn.Module]) -> Iterator[dict[nn.Module, Tensor]]:
    """Holds what each module read when it last ran."""
    seen: dict[nn.Module, Tensor] = {}

    def keep(module: nn.Module, inputs: tuple[Tensor]) -> None:
        seen[module] = inputs[0]

    hooks = [module.register_forward_pre_hook(keep) for module in modules]
    try:
        yield seen
    finally:
        for hook in hooks:
            hook.remove()


def rank_units(
    network: Network, batches: Iterable[Tensor], outputs: Callable[[Tensor], Tensor]
) -> list[tuple[Tensor, Tensor]]:
    """For each sublayer, its units from the least needed on, and the squared error that each
    removal adds to `outputs(tokens)`."""
    parts = list(sublayers(network.layers))
    inputs = [torch.zeros(2 * [part.last.in_features + 1], device=network.device) for part in parts]
    effects = [torch.zeros(2 * [part.last.out_features], device=network.device) for part in parts]
    totals = torch.zeros(len(parts), device=network.device)
    with inputs_of([module for part in parts for module in (part.last, part.norm)]) as seen:
        for tokens in batches:
            found = outputs(tokens)
            # Along a random direction, a squared gradient is on average that of all the outputs.
            signs = torch.randn_like(found).sign()
            gradients = torch.autograd.grad(found, [seen[part.norm] for part in parts], signs)
            for n, (part, gradient) in enumerate(zip(parts, gradients, strict=True)):
                gradient = gradient.flatten(0, 1)
                weights = gradient.norm(dim=1, keepdim=True)  # a token counts by its effect
                rows = with_ones(seen[part.last].detach()) * weights.sqrt()
                inputs[n].addmm_(rows.T, rows)
                effects[n].addmm_(gradient.T, gradient)
                totals[n] += weights.sum()
    return [
        _removals(part, own / total, effect)
        for part, own, total, effect in zip(parts, inputs, totals, effects, strict=True)
    ]


def with_ones(rows: Tensor) -> Tensor:
    """A row for each token, and a last column for the bias."""
    return nn.functional.pad(rows.flatten(0, 1), (0, 1), value=1.0)


@torch.no_grad()
def _removals(part: Sublayer, inputs: Tensor, effect: Tensor) -> tuple[Tensor, Tensor]:
    inputs = inputs.cpu().double()
    inverse = torch.linalg.inv(inputs + _DAMPING * inputs.diag().mean() * torch.eye(len(inputs)))
    sizes, directions = torch.linalg.eigh(effect.cpu().double())
    weights = torch.cat([part.last.weight.T, part.last.bias[None]]).cpu().double()
    weights = weights @ (directions * sizes.clamp(min=0).sqrt())
    left, order, errors = torch.arange(part.last.in_features).view(-1, part.unit), [], []
    while len(left):
        own = weights[left]
        added = (own * torch.linalg.solve(inverse[left[..., None], left[:, None]], own)).sum((1, 2))
        gone = left[best := int(added.argmin())]
        stand_ins = torch.linalg.solve(inverse[gone][:, gone], inverse[gone]).T
        weights.addmm_(stand_ins, weights[gone], alpha=-1)
        inverse.addmm_(stand_ins, inverse[gone], alpha=-1)
        order.append(int(gone[0]) // part.unit)
        errors.append(float(added[best]))
        left = torch.cat([left[:best], left[best + 1 :]])
    return torch.tensor(order), torch.tensor(errors)


def choose_units(
    network: Network, rankings: Sequence[tuple[Tensor, Tensor]], share: float
) -> list[Tensor]:
    """Those that each sublayer keeps, so that about this share of the layers' weights is left."""
    parts = list(sublayers(network.layers))
    blocks = []
    for n, (part, (_, errors)) in enumerate(zip(parts, rankings, strict=True)):
        # The last block always stays, and none goes before those that rank below it.
        costs = torch.stack([block.sum() for block in errors.split(part.block)]).cummax(0).values
        blocks += [(cost / part.weights_a_block, n) for cost in costs[:-1].tolist()]
    excess = (1 - share) * sum(p.first.weight.numel() + p.last.weight.numel() for p in parts)
    removed = [0] * len(parts)
    for _, n in sorted(blocks):
        if excess > 0:
            removed[n] += parts[n].block
            excess -= parts[n].weights_a_block
    return [order[gone:].sort().values for (order, _), gone in zip(rankings, removed, strict=True)]
