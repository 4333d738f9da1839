"""Rotation invariance by pooling the responses of rotated filters."""

from collections.abc import Iterator
from itertools import combinations, permutations, product
from math import prod
from typing import Literal

import numpy as np

from ...core.arrays import FloatArray

Pooling = Literal["max", "mean"]


class ResponsePool:
    """A running mean or maximum of responses, which avoids holding them all in memory."""

    def __init__(self, pooling: Pooling | None) -> None:
        self._use_mean = pooling == "mean"
        self._pooled = np.zeros(0)
        self._count = 0

    def add_response(self, response: FloatArray) -> None:
        """Add a response to the pool.

        Args:
            response: Array with the same shape as the earlier ones.
        """
        combine = np.add if self._use_mean else np.maximum
        self._pooled = combine(self._pooled, response) if self._count else response
        self._count += 1

    def get_result(self) -> FloatArray:
        """Return the pooled response."""
        return self._pooled / self._count if self._use_mean else self._pooled


def iter_right_angle_rotations(
    dimensions: int,
) -> Iterator[tuple[tuple[int, ...], list[tuple[int, ...]]]]:
    """Enumerate the 4 rotations of a square or the 24 of a cube.

    Args:
        dimensions: 2 or 3.

    Returns:
        Pairs of a sign per axis and the axis permutations that form a rotation with it.
    """
    for signs in product((1, -1), repeat=dimensions):
        yield (
            signs,
            [o for o in permutations(range(dimensions)) if _compute_parity(o) == prod(signs)],
        )


def _compute_parity(order: tuple[int, ...]) -> int:
    return prod(1 if first < second else -1 for first, second in combinations(order, 2))
