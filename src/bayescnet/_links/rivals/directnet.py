"""DIRECT-NET's links: each peak's share of the gain of boosted trees that predict the gene in metacells."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..boosting import boosting_gain
from ..loci import Locus


@dataclass(frozen=True)
class DirectNet:
    bounds: np.ndarray
    """Where each group's metacells begin, and where the last one's end."""

    def __call__(self, locus: Locus) -> dict[str, np.ndarray]:
        gain = np.full((len(locus.window), len(self.bounds) - 1), np.nan)
        for group, (start, stop) in enumerate(pairwise(self.bounds)):
            if np.ptp(expression := locus.expression[start:stop]) > 0:
                gain[:, group] = boosting_gain(locus.accessibility[:, start:stop], expression)
        return {"score": gain}
