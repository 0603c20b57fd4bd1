"""A BERT-style encoder cut into a trunk and a top, which carries the heads."""

from collections.abc import Callable, Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from ...models.bundle.base import Shape
from ...models.decision.targets import OUTPUTS
from ...models.text.windows import equal_length_batches
from ...schemas.ontology import NEEDS
from ...support.progress import with_progress

_TOKENS_AT_ONCE = {"cpu": 1500}
_CPU = torch.device("cpu")


class Layer(nn.Module):
    """BERT's layer, with the three attention projections as one."""

    def __init__(self, shape: Shape, dropout: float = 0.0) -> None:
        super().__init__()
        self.shape, self.head_width = shape, shape.head_width or shape.width // shape.heads
        attended = shape.heads * self.head_width
        self.query_key_value = nn.Linear(shape.width, 3 * attended)
        self.attention_out = nn.Linear(attended, shape.width)
        self.attention_norm = nn.LayerNorm(shape.width, shape.norm_epsilon)
        self.expand = nn.Linear(shape.width, shape.inner_width)
        self.contract = nn.Linear(shape.inner_width, shape.width)
        self.out_norm = nn.LayerNorm(shape.width, shape.norm_epsilon)
        self.dropout = nn.Dropout(dropout)

    def forward(self, hidden: Tensor, mask: Tensor | None = None) -> Tensor:
        """A batch with no padding needs no mask."""
        return self.feed_forward(self.attend(hidden, mask))

    def attend(self, hidden: Tensor, mask: Tensor | None = None) -> Tensor:
        split = self.query_key_value(hidden).unflatten(-1, (3, -1, self.head_width))
        query, key, value = split.permute(2, 0, 3, 1, 4)
        attended = self._mix(query, key, value, None if mask is None else mask[:, None, None])
        attended = self.attention_out(attended.transpose(1, 2).flatten(2))
        return self.attention_norm(hidden + self.dropout(attended))

    def feed_forward(self, hidden: Tensor) -> Tensor:
        expanded = functional.gelu(self.expand(hidden))
        return self.out_norm(hidden + self.dropout(self.contract(expanded)))

    def _mix(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
        if query.is_cuda:  # the fused kernel's backward pass is several times slower on a CPU
            # cuDNN's kernel is left out, since it is planned anew for each shape of batch.
            with sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
                dropped = self.dropout.p if self.training else 0.0
                return functional.scaled_dot_product_attention(query, key, value, mask, dropped)
        scores = query @ key.mT / query.shape[-1] ** 0.5
        scores = scores if mask is None else scores.masked_fill(~mask, -1e4)
        return self.dropout(scores.softmax(-1)) @ value


class Trunk(nn.Module):
    """Embeddings and lower layers. The word table is trained only if given as a Parameter:
    most words of a multilingual one occur in no training post, and would be left behind."""

    def __init__(
        self,
        words: Tensor,
        positions: Tensor,
        norm: nn.LayerNorm,
        layers: Sequence[Layer],
        dropout: float,
    ) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.words = (
            words if isinstance(words, nn.Parameter) else nn.Buffer(words, persistent=False)
        )
        self.positions = nn.Parameter(positions)
        self.norm = norm
        self.layers = nn.ModuleList(layers)

    def embed(self, tokens: Tensor) -> Tensor:
        words = functional.embedding(tokens, self.words)
        return self.dropout(self.norm(words + self.positions[: tokens.shape[1]]))

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        hidden = self.embed(tokens)
        for layer in self.layers:
            hidden = layer(hidden, mask)
        return hidden


class Top(nn.Module):
    """The upper layers, their pooling into one embedding, and the heads on that.

    Pooling attends, so that a few urgent words can outweigh many harmless ones. While `query` is
    zero it is the plain mean, which is what bundles of format 1 have."""

    def __init__(self, shape: Shape, layers: Sequence[Layer], needs: bool = True) -> None:
        super().__init__()
        self.shape = shape
        self.layers = nn.ModuleList(layers)
        self.query = nn.Parameter(torch.zeros(shape.width, 1))
        self.heads = nn.Linear(shape.width, OUTPUTS)
        self.need_heads = nn.Linear(shape.width, len(NEEDS)) if needs else None

    @property
    def all_heads(self) -> list[nn.Linear]:
        return [self.heads, self.need_heads] if self.need_heads else [self.heads]

    def embed(self, hidden: Tensor, mask: Tensor) -> Tensor:
        return self.pool(self.hidden(hidden, mask), mask)

    def hidden(self, hidden: Tensor, mask: Tensor) -> Tensor:
        for layer in self.layers:
            hidden = layer(hidden, mask)
        return hidden

    def pool(self, hidden: Tensor, mask: Tensor) -> Tensor:
        weights = (hidden @ self.query).float().masked_fill(~mask[..., None], -1e4).softmax(1)
        return (hidden * weights).sum(1)

    def logits(self, embedding: Tensor) -> Tensor:
        """Of the types and priority."""
        with torch.autocast(embedding.device.type, enabled=False):
            return self.heads(embedding.float())

    def all_logits(self, embedding: Tensor) -> Tensor:
        """Of the needs too."""
        with torch.autocast(embedding.device.type, enabled=False):
            return torch.cat([head(embedding.float()) for head in self.all_heads], dim=1)


class Network(nn.Module):
    """A whole model, as it is trained."""

    def __init__(self, trunk: Trunk, top: Top) -> None:
        super().__init__()
        self.trunk = trunk
        self.top = top

    @property
    def device(self) -> torch.device:
        return self.trunk.words.device

    @property
    def layers(self) -> list[Layer]:
        return cast(list[Layer], [*self.trunk.layers, *self.top.layers])

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        return self.top.embed(self.trunk(tokens, mask), mask)


def mean_pool(hidden: Tensor, mask: Tensor) -> Tensor:
    return (hidden * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def pad(rows: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Rows of tokens or of hidden states as one batch, and the mask of what is real."""
    batch = nn.utils.rnn.pad_sequence(list(rows), batch_first=True)
    return batch, torch.arange(batch.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or _CPU


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it, which more than doubles the speed of training."""
    if device.type == "cuda":
        supported = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        supported = device == _CPU and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if supported else torch.float32


def mixed_precision(device: torch.device = _CPU, wanted: bool = True) -> torch.autocast:
    enabled = wanted and fastest_dtype(device) == torch.bfloat16
    return torch.autocast(device.type, torch.bfloat16, enabled)


def run_rows(
    function: Callable[[Tensor, Tensor], Tensor],
    rows: Sequence[Tensor],
    description: str,
    device: torch.device = _CPU,
) -> list[Tensor]:
    """`function(batch, mask)` for every row, without gradients or padding."""
    results: dict[int, Tensor] = {}
    batches = list(equal_length_batches(rows, _TOKENS_AT_ONCE.get(device.type, 50_000)))
    with torch.no_grad(), mixed_precision(device):
        for batch in with_progress(batches, description):
            inputs = (part.to(device) for part in pad([rows[i] for i in batch]))
            results.update(zip(batch, function(*inputs), strict=True))
    return [results[index] for index in range(len(rows))]
