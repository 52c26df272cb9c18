"""XGBoost's trees as one table of nodes, and the compiled walk through them.

It gives XGBoost's own sums, bit for bit. A ward's readings come one at a time, and XGBoost takes
forty times as long for a single row.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_ee.clinical.records import Records, blank_records
from stream_ee.entropy.kernels.compiler import compiled

_BELOW, _ABOVE = np.float32(-np.inf), np.float32(np.inf)


@dataclass
class Node:
    """A leaf leads to itself, so every tree can be walked for the same number of steps."""

    column: np.uint32
    """A row is laid out twice: with missing values below every threshold, and then above."""
    threshold: np.float32
    left: np.uint32
    """Where a value under the threshold leads. Any other leads to the node after that."""
    value: np.float32


class Forest(NamedTuple):
    nodes: Records[Node]
    roots: NDArray[np.uint32]
    cover: NDArray[np.float64]
    """How much of the training data reached each node."""
    depth: int
    width: int
    base: float

    def log_odds(self, features: NDArray[Any]) -> NDArray[np.float64]:
        return _walk(self.nodes, self.roots, self.depth, self.base, self.rows(features))

    def rows(self, features: NDArray[Any]) -> NDArray[np.float32]:
        if features.shape[1:] != (self.width,):
            raise ValueError(f"shape mismatch: {self.width} features are needed")
        return np.ascontiguousarray(features, np.float32)


def forest_of(learner: dict[str, Any]) -> Forest:
    """From XGBoost's JSON. The walk checks no bounds, so they are checked here."""
    if (kind := learner["gradient_booster"]["name"]) != "gbtree":
        raise ValueError(f"the booster must be plain trees (gbtree), and not {kind}")
    settings, trees = learner["learner_model_param"], learner["gradient_booster"]["model"]["trees"]

    def of_each_node(key: str) -> NDArray[Any]:
        return np.concatenate([tree[key] for tree in trees])

    if learner["objective"]["name"] != "binary:logistic" or of_each_node("split_type").any():
        raise ValueError("the trees must give log-odds, from features that are numbers")
    width, sizes = int(settings["num_feature"]), [len(tree["left_children"]) for tree in trees]
    roots, own = np.cumsum([0, *sizes])[:-1], np.arange(sum(sizes))
    left, right = (of_each_node(f"{s}_children") + roots.repeat(sizes) for s in ("left", "right"))
    is_leaf, feature = left < roots.repeat(sizes), of_each_node("split_indices")
    is_sound = (own < left) & (right == left + 1) & (right < len(own))
    if not (is_leaf | (is_sound & (feature >= 0) & (feature < width))).all():
        raise ValueError("a tree is damaged")

    nodes = blank_records(Node, len(own))
    nodes["value"][:] = of_each_node("split_conditions")
    nodes["column"][:] = np.where(is_leaf, 0, feature + width * (1 - of_each_node("default_left")))
    # XGBoost may split at −∞, and a missing value must be able to go below that.
    nodes["threshold"][:] = np.where(is_leaf, np.nan, nodes["value"].clip(np.finfo(np.float32).min))
    nodes["left"][:] = np.where(is_leaf, own, left)
    depth, level = 0, roots
    while len(level := nodes["left"][level[~is_leaf[level]]]):
        depth, level = depth + 1, np.union1d(level, level + 1)
    share = np.float32(settings["base_score"].strip("[]"))
    base = -float(np.log(1 / share - 1))
    return Forest(nodes, roots.astype(np.uint32), of_each_node("sum_hessian"), depth, width, base)


@compiled()
def lay_out(values: NDArray[np.float32], row: NDArray[np.float32]) -> bool:
    """Write `values` in `row` as `Node.column` wants them, and say whether that changed it."""
    has_changed = False
    for column, value in enumerate(values):
        low, high = (value, value) if value == value else (_BELOW, _ABOVE)
        has_changed |= (low != row[column]) | (high != row[len(values) + column])
        row[column], row[len(values) + column] = low, high
    return has_changed


@compiled()
def next_node(node: Node, row: NDArray[np.float32]) -> np.uint32:
    return np.uint32(node.left + (row[node.column] >= node.threshold))


@compiled(makes_arrays=True, nogil=True)
def _walk(
    nodes: Records[Node],
    roots: NDArray[np.uint32],
    depth: int,
    base: float,
    rows: NDArray[np.float32],
) -> NDArray[np.float64]:
    """It takes one step in every tree at a time, as a processor can overlap those."""
    out, at = np.empty(len(rows)), np.empty_like(roots)
    row, total = np.full(2 * rows.shape[1], np.nan, np.float32), np.float32(base)
    for i in range(len(rows)):
        # In a fast feed, most rows have the same medians as the row before.
        if lay_out(rows[i], row):
            for tree in range(len(at)):
                at[tree] = roots[tree]
            for _ in range(depth):
                for tree in range(len(at)):
                    at[tree] = next_node(nodes[at[tree]], row)
            total = np.float32(base)
            for tree in range(len(at)):
                total += nodes[at[tree]].value
        out[i] = total
    return out
