"""How well scores rank the supported pairs. Ties count as one threshold, and unscored pairs tie for last."""

import numpy as np

from ..._parallel import vector_kernel

N_DISTANCE_BINS = 20


def resampled_genes(n_genes: int, n_bootstrap: int, rng: np.random.Generator) -> np.ndarray:
    """Genes by samples: how often each gene is drawn. The first sample is the data as they are."""
    draws = np.ones((n_genes, 1 + n_bootstrap), np.float32)
    for sample in range(1, 1 + n_bootstrap):
        draws[:, sample] = np.bincount(rng.integers(n_genes, size=n_genes), minlength=n_genes)
    return draws


def areas_by_gene(score: np.ndarray, supported: np.ndarray, gene: np.ndarray) -> np.ndarray:
    """AUPRC, as average precision, and AUROC (rows) of genes numbered from 0. NaN without both kinds of pair."""
    rank = _last_if_missing(score)
    order = np.lexsort((-rank, gene))
    bounds = np.searchsorted(gene[order], np.arange(gene.max() + 2))
    weights = np.ones((1, 1), np.float32)
    return _sweep(rank[order], supported[order], np.zeros(len(order), np.int64), weights, bounds)[:, :, 0]


def resampled_areas(score: np.ndarray, supported: np.ndarray, gene: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """AUPRC and AUROC (rows) of all pairs together, in each sample of genes."""
    rank = _last_if_missing(score)
    order = np.argsort(-rank)
    return _sweep(rank[order], supported[order], gene[order].astype(np.int64), draws, np.array([0, len(order)]))[:, 0]


def resampled_medians(values: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The median of the genes' values, NaN aside, in each sample of genes."""
    order = np.argsort(values)[: np.sum(~np.isnan(values))]
    if not len(order):
        return np.full(draws.shape[1], np.nan)
    reached = np.cumsum(draws[order], axis=0)
    lower, upper = np.argmax(reached >= reached[-1] / 2, axis=0), np.argmax(reached > reached[-1] / 2, axis=0)
    return np.where(reached[-1] > 0, (values[order[lower]] + values[order[upper]]) / 2, np.nan)


def expected_support(supported: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """For each pair, the supported share of the pairs at a similar distance from their TSS."""
    edges = np.quantile(np.abs(distance), np.arange(1, N_DISTANCE_BINS) / N_DISTANCE_BINS)
    bins = np.searchsorted(edges, np.abs(distance))
    return np.bincount(bins, supported)[bins] / np.bincount(bins)[bins]


def resampled_enrichment(
    score: np.ndarray, supported: np.ndarray, expected: np.ndarray, gene: np.ndarray, draws: np.ndarray, top: float
) -> np.ndarray:
    """Observed over expected support among the ``top`` share of pairs. Ties at the cut share the places left."""
    rank, n_top = _last_if_missing(score), max(1, round(top * len(score)))
    cut = np.partition(rank, -n_top)[-n_top]
    above, tied = rank > cut, rank == cut
    chosen = above + tied * (n_top - above.sum()) / tied.sum()
    found, by_chance = (np.bincount(gene, chosen * values, len(draws)) @ draws for values in (supported, expected))
    return found / np.where(by_chance > 0, by_chance, np.nan)


def _last_if_missing(score: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(score), -np.inf, score).astype(float)


@vector_kernel
def _sweep(
    score: np.ndarray, supported: np.ndarray, unit: np.ndarray, weights: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """Both areas of each run of falling scores, under every column of the units' weights at once."""
    n_samples = weights.shape[1]
    result = np.zeros((2, len(bounds) - 1, n_samples))
    for run in range(len(bounds) - 1):
        hits, misses = np.zeros(n_samples), np.zeros(n_samples)
        tied_hits, misses_before = np.zeros(n_samples), np.zeros(n_samples)
        precision, outranked = result[0, run], result[1, run]
        start = bounds[run]
        while start < bounds[run + 1]:
            stop, has_hit = start, False
            while stop < bounds[run + 1] and score[stop] == score[start]:
                has_hit |= supported[stop]
                stop += 1
            if has_hit:
                for sample in range(n_samples):
                    tied_hits[sample], misses_before[sample] = 0.0, misses[sample]
            for pair in range(start, stop):
                total, weight = tied_hits if supported[pair] else misses, weights[unit[pair]]
                for sample in range(n_samples):
                    total[sample] += weight[sample]
            if has_hit:
                for sample in range(n_samples):
                    hits[sample] += tied_hits[sample]
                    precision[sample] += tied_hits[sample] * hits[sample] / max(hits[sample] + misses[sample], 1.0)
                    outranked[sample] += tied_hits[sample] * (misses_before[sample] + misses[sample]) / 2
            start = stop
        for sample in range(n_samples):
            both = hits[sample] * misses[sample]
            precision[sample] = precision[sample] / hits[sample] if both > 0 else np.nan
            outranked[sample] = 1 - outranked[sample] / both if both > 0 else np.nan
    return result
