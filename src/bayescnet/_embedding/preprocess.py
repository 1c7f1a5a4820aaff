"""The paper's choice and normalisation of features."""

import numpy as np
from scipy import sparse


def normalised(counts: sparse.csr_array, depth: np.ndarray, *, tf_idf: bool = False) -> sparse.csr_array:
    """Features by cells as ``log(1 + counts per 10,000)``; with ``tf_idf``, over each feature's mean count first."""
    values = counts.data * (1e4 / depth).astype(counts.dtype)[counts.indices]
    if tf_idf:
        rarity = len(depth) / np.maximum(counts.sum(axis=1), 1)
        values *= np.repeat(rarity, np.diff(counts.indptr))
    return sparse.csr_array((np.log1p(values, out=values), counts.indices, counts.indptr), counts.shape)


def variability(counts: sparse.csr_array) -> np.ndarray:
    """Each gene's variance after scaling by the trend of variance on mean and clipping, as in Seurat's "vst".

    ``counts`` is genes by cells. The trend is a parabola on log scales.
    """
    n_genes, n_cells = counts.shape
    gene = np.repeat(np.arange(n_genes), np.diff(counts.indptr))
    mean = np.bincount(gene, counts.data, n_genes) / n_cells
    n_zeros = n_cells - np.diff(counts.indptr)

    def variance(limit: np.ndarray) -> np.ndarray:
        squares = np.minimum(counts.data - mean[gene], limit[gene]) ** 2
        return (np.bincount(gene, squares, n_genes) + n_zeros * mean**2) / (n_cells - 1)

    observed = variance(np.full(n_genes, np.inf))
    varies = observed > 0
    powers = np.vander(np.log(np.maximum(mean, 1 / n_cells)), 3)
    expected = np.exp(powers @ np.linalg.lstsq(powers[varies], np.log(observed[varies]))[0])
    return variance(np.sqrt(expected * n_cells)) / expected
