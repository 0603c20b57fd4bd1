"""The metrics of the TREC-IS 2021 leaderboard."""

import numpy as np
from numpy.typing import NDArray

from ..schemas.ontology import ACTIONABLE, IRRELEVANT, LEVELS, TYPES
from .table import Table

_ACTIONABLE = np.array([name in ACTIONABLE for name in TYPES])
_DISCOUNTS = 1 / np.log2(np.arange(100) + 2)


def official_metrics(table: Table) -> dict[str, float]:
    types, levels, correlations = type_f1(table), priority_f1(table), priority_correlation(table)
    return {
        "ndcg": mean_ndcg(table),
        "it_f1_act": float(types[_ACTIONABLE].mean()),
        "it_f1_all": float(types.mean()),
        "it_acc": float((table.types == table.gold_types).mean()),
        "pri_f1_act": float(levels[_ACTIONABLE].mean()),
        "pri_f1_all": float(levels.mean()),
        "pri_r_act": float(correlations[_ACTIONABLE].mean()),
        "pri_r_all": float(correlations.mean()),
    }


def mean_ndcg(table: Table) -> float:
    return float(np.mean([_ndcg(table, rows) for rows in table.event_rows.values()]))


def _ndcg(table: Table, rows: NDArray[np.intp]) -> float:
    """nDCG@100 of a list ordered by level. The track shuffles ties; this is the expectation."""
    gains = 2.0 ** (table.gold_rank[rows] + 1) - 1
    ranks, ranked_gains = table.rank[rows][table.in_run[rows]], gains[table.in_run[rows]]
    sizes = np.bincount(ranks, minlength=len(LEVELS))
    mean_gains = np.bincount(ranks, ranked_gains, len(LEVELS)) / np.maximum(sizes, 1)
    return _dcg(np.repeat(mean_gains, sizes)[::-1]) / _dcg(np.sort(gains)[::-1])


def _dcg(gains: NDArray[np.floating]) -> float:
    top = gains[: len(_DISCOUNTS)]
    return float(top @ _DISCOUNTS[: len(top)])


def column_f1(gold: NDArray[np.bool_], predicted: NDArray[np.bool_]) -> NDArray[np.floating]:
    """Positive-class F1 of each column; 0 where undefined."""
    return 2 * (gold & predicted).sum(0) / np.maximum(gold.sum(0) + predicted.sum(0), 1)


def type_f1(table: Table) -> NDArray[np.floating]:
    return column_f1(table.gold_types, table.types)


def priority_f1(table: Table) -> NDArray[np.floating]:
    """For each type's gold posts, macro F1 over the levels that occur on either side."""
    n = len(LEVELS)
    cells = table.gold_rank * n + table.rank
    confusion = np.array([np.bincount(cells[has], minlength=n * n) for has in table.gold_types.T])
    confusion = confusion.reshape(-1, n, n)
    occurrences = confusion.sum(1) + confusion.sum(2)
    f1 = 2 * confusion.diagonal(axis1=1, axis2=2) / np.maximum(occurrences, 1)
    return f1.sum(1) / np.maximum((occurrences > 0).sum(1), 1)


def priority_correlation(table: Table) -> NDArray[np.floating]:
    """Pearson's r for each type's gold posts; 0 where undefined.

    The leaderboard skips Irrelevant but keeps it in the divisor, which counts it as 0."""
    correlations = np.zeros(len(TYPES))
    for column, has in enumerate(table.gold_types.T):
        gold, priority = table.gold_rank[has], table.priority[has]
        if column != IRRELEVANT and has.any() and np.ptp(gold) and np.ptp(priority):
            correlations[column] = np.corrcoef(gold, priority)[0, 1]
    return correlations
