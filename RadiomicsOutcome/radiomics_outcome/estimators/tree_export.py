"""Export of trees to an ONNX graph."""

from typing import TYPE_CHECKING

import numpy as np

from ..core.arrays import IntArray
from .tree_kernels import LEAF, TreeNodes

if TYPE_CHECKING:
    from .onnx_graph import OnnxGraphBuilder


def add_tree_sum(
    graph: "OnnxGraphBuilder", input_name: str, nodes: TreeNodes, roots: IntArray
) -> str:
    """Add the sum of the trees' leaf values to `graph`, and return the name of its output."""
    feature, threshold, child, value = nodes
    is_leaf = feature == LEAF
    # ONNX indexes splits and leaves separately, and needs a split even at a root that is a leaf.
    is_split = ~is_leaf | np.isin(np.arange(len(feature)), roots)
    splits = np.flatnonzero(is_split)
    split_ids, leaf_ids = is_split.cumsum() - 1, is_leaf.cumsum() - 1
    leaves = np.flatnonzero(is_leaf)
    branches: dict[str, object] = {}
    for side, offset in (("true", 0), ("false", 1)):
        targets = np.where(is_leaf, np.arange(len(child)), child + offset)[splits]
        target_ids = np.where(is_leaf, leaf_ids, split_ids)[targets]
        # onnxruntime 1.23, the last for Intel Macs, treats a root as a leaf if both its branches
        # have the same id. So a root's leaves are copies, with ids above every split and leaf.
        is_copied = is_leaf[targets] & np.isin(splits, roots)
        target_ids[is_copied] = len(leaves) + np.arange(is_copied.sum())
        leaves = np.append(leaves, targets[is_copied])
        branches[f"nodes_{side}nodeids"] = target_ids.tolist()
        branches[f"nodes_{side}leafs"] = is_leaf[targets].astype(int).tolist()
    return graph.add_node(
        "ai.onnx.ml.TreeEnsemble",
        input_name,
        n_targets=1,
        tree_roots=split_ids[roots].tolist(),
        nodes_featureids=np.maximum(feature, 0)[splits].tolist(),
        nodes_splits=threshold[splits],
        nodes_modes=np.zeros(len(splits), np.uint8),
        leaf_targetids=[0] * len(leaves),
        leaf_weights=value[leaves],
        **branches,
    )
