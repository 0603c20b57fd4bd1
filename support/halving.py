"""Keeping one bad item from failing its whole batch."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def by_halves(
    run: Callable[[Sequence[Item]], Sequence[Result]],
    items: Sequence[Item],
    failed: Callable[[Item, Exception], Result],
) -> list[Result]:
    """A result for each item. If `run` fails, halves are tried until the item to blame is alone,
    and `failed` gives its result."""
    try:
        return [*run(items)] if items else []
    except Exception as error:  # whatever a tokenizer or ONNX Runtime may raise
        if len(items) == 1:
            return [failed(items[0], error)]
    middle = len(items) // 2
    return by_halves(run, items[:middle], failed) + by_halves(run, items[middle:], failed)
