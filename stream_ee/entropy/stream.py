"""Eigen-entropy signatures, one row at a time."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from stream_ee.entropy.cumulative import CumulativeEigenEntropy
from stream_ee.entropy.kernels.arrays import Floats
from stream_ee.entropy.kernels.coarse import FILTER_ROWS, upsample, write_means
from stream_ee.entropy.multiscale import SCALES
from stream_ee.entropy.validation import as_count, as_row, as_scales


class SignatureStream:
    """The values of `signatures(rows, scales, step)`, each given as soon as its rows are in.

    A stream's length is not known in advance, so its windows always grow by `step` rows.

    >>> stream = SignatureStream(scales=[1, 2])
    >>> for row in [[80, 97], [95, 96], [82, 91], [120, 95]]:
    ...     stream.update(row)
    >>> {scale: round(tss, 4) for scale, tss in stream.get().items()}
    {1.0: 0.2544, 2.0: 0.0}
    >>> stream.signatures()[1].round(4).tolist()
    [0.0, 0.2544]
    """

    def __init__(self, scales: Iterable[float] = SCALES, step: int = 2) -> None:
        self.scales = as_scales(scales)
        self.step = as_count(step, "step", 2)
        self._levels = {scale: _Level(scale, self.step) for scale in self.scales}
        self._first = self._last = self._filter = np.empty(0)

    def update(self, row: ArrayLike) -> None:
        values = as_row(row, len(self._first) or None)
        if np.isnan(values).all():
            return
        if not len(self._first):
            self._first, self._last = values, np.zeros(len(values))
            self._filter = np.zeros((FILTER_ROWS, len(values)))
        self._first = np.where(np.isnan(self._first), values, self._first)
        self._last = np.where(np.isnan(values), self._last, values - self._first)
        dense = np.empty((2, len(values)))
        upsample(self._last[np.newaxis], self._filter, dense)
        for scale, level in self._levels.items():
            for fine in dense if scale % 1 else [self._last]:
                level.update(fine)

    def get(self) -> dict[float, float]:
        """Each scale's signature at its newest whole window, or 0 before the first."""
        return {scale: (level.signature or [0.0])[-1] for scale, level in self._levels.items()}

    def signatures(self) -> dict[float, Floats]:
        """Each scale's signature at every window so far."""
        return {scale: np.array(level.signature) for scale, level in self._levels.items()}


class _Level:
    """The state of one scale. Rows are averaged in blocks, and `step` blocks extend the window."""

    def __init__(self, scale: float, step: int) -> None:
        self.signature: list[float] = []
        self._size, self._step = round(2 * scale if scale % 1 else scale), step
        self._block: list[Floats] = []
        self._entropy = CumulativeEigenEntropy()
        self._first = 0.0

    def update(self, row: Floats) -> None:
        self._block.append(row)
        if len(self._block) < self._size:
            return
        rows = np.array(self._block)
        write_means(rows, self._size, rows)
        self._entropy.update(rows[0])
        self._block.clear()
        k, rest = divmod(self._entropy.n, self._step)
        if not rest:
            entropy = self._entropy.get()
            entropy = 0.0 if math.isnan(entropy) else entropy
            if k == 1:
                self._first = entropy
            self.signature.append((entropy - self._first) / k)
