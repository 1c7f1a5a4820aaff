"""Decoys: genes tested against the windows of unrelated loci, where any call is false."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from .._genome.chromosomes import shared_codes
from .._genome.windows import Windows

MIN_GAP = 2_000_000
"""Loci are unrelated if they are on different chromosomes, or their windows are this far apart."""


def decoy_windows(
    genes: np.ndarray, donors: Windows, gene_table: pd.DataFrame, window: int, n_rounds: int, rng: np.random.Generator
) -> list[Windows]:
    """Rounds in which each gene takes another unrelated gene's window, for as long as any has one left."""
    chromosome, tss = shared_codes(gene_table["chrom"])[0], gene_table["tss"].to_numpy(float, na_value=np.nan)
    unrelated = chromosome[genes, None] != chromosome[donors.genes]
    unrelated |= np.abs(tss[genes, None] - tss[donors.genes]) > 2 * window + MIN_GAP
    if not unrelated.any():
        raise ValueError(
            f"Decoys need genes on two chromosomes, or more than {2 * window + MIN_GAP:,} bases apart. "
            "Keep more genes in the data."
        )
    choices = np.argsort(rng.random(unrelated.shape) - unrelated, axis=1)
    rounds = []
    for number in range(min(n_rounds, unrelated.sum(axis=1).max())):
        has_donor = unrelated.sum(axis=1) > number
        donor = choices[has_donor, number]
        rounds.append(replace(donors.of_genes(donor), gene=genes[has_donor].repeat(donors.sizes[donor])))
    return rounds


@dataclass(frozen=True)
class DecoyBound:
    """Discounts a model's probabilities by how often decoys reach them."""

    claimed: np.ndarray
    credible: np.ndarray

    @classmethod
    def fit(cls, own: np.ndarray, decoys: np.ndarray) -> Self:
        """From probabilities, pairs by groups. Of the own pairs at a level, as many as the decoys' rate are false."""
        from sklearn.isotonic import IsotonicRegression  # slow to import, and only needed here

        # One imagined decoy link at the top keeps a lucky own pair from looking certain.
        prob = np.concatenate([own.ravel(), decoys.ravel(), np.ones(own.shape[1])])
        is_own = np.arange(len(prob)) < own.size
        fit = IsotonicRegression().fit(np.round(prob, 3), is_own, np.where(is_own, 1, len(own) / len(decoys)))
        own_share = np.maximum(fit.y_thresholds_, 0.5)
        return cls(fit.X_thresholds_, 1 - (1 - own_share) / own_share)

    def __call__(self, prob: np.ndarray) -> np.ndarray:
        """Decoys cannot show a true link placed in the wrong group, so the model's own doubt is kept as well."""
        # The floor keeps the model's order among pairs that decoys rule out.
        return (prob * np.maximum(np.interp(prob, self.claimed, self.credible), 0.01)).astype(prob.dtype)
