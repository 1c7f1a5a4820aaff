"""Genes whose neighbours differ between two embeddings, by manifold alignment as in scTenifoldNet."""

import numpy as np
from scipy import linalg, sparse, stats
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh
from scipy.spatial.distance import pdist, squareform

from .neighbours import neighbour_graph

MIN_GENES = 20
MAX_PUBLISHED_GENES = 5_000

_NEAREST_SHARE = 0.05
_N_DIMS = 30
_PUBLISHED_COUPLING = 0.9
_LEAST_EIGENVALUE = 0.02
_BALANCING_ROUNDS = 50
_ROUNDING = 1e-11


def published_alignment(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The genes of ``first`` and then of ``second`` in one space, by the paper's networks and scTenifoldNet."""
    networks, n_genes = [], len(first)
    for distance in (pdist(first), pdist(second)):
        networks.append(1 + squareform(np.exp(-distance) * (distance <= np.quantile(distance, _NEAREST_SHARE))))
    coupling = np.eye(n_genes) * _PUBLISHED_COUPLING * sum(map(np.sum, networks)) / (2 * n_genes)
    laplacian = -np.block([[networks[0], coupling], [coupling, networks[1]]])
    laplacian[np.diag_indices(2 * n_genes)] -= laplacian.sum(axis=1)
    # An axis that only tells unconnected groups of genes apart is the same in both conditions, so it is skipped.
    n_groups = connected_components(sparse.csr_array((networks[0] > 1) | (networks[1] > 1)))[0]
    last = min(n_groups + _N_DIMS, n_genes) - 1
    return linalg.eigh(laplacian, subset_by_index=[min(n_groups, last), last], overwrite_a=True)[1]


def balanced_alignment(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The same from networks in which every gene weighs one, with the broadest axes counting most."""
    n_genes = len(first)
    same_gene = sparse.eye_array(n_genes)
    joint = sparse.block_array([[_balanced(first), same_gene], [same_gene, _balanced(second)]], format="csr")
    laplacian = sparse.diags_array(joint.sum(axis=1)) - joint
    start = np.random.default_rng(0).standard_normal(2 * n_genes)
    # The shift keeps the wanted eigenvalues off zero, where the solver's relative tolerance cannot be met.
    shifted = laplacian + _LEAST_EIGENVALUE * sparse.eye_array(2 * n_genes)
    values, vectors = eigsh(shifted, 1 + min(_N_DIMS, n_genes // 2), which="SA", v0=start)
    return vectors / values


def _balanced(vectors: np.ndarray) -> sparse.csr_array:
    """Each gene joined to its nearest 5%, symmetric, with rows scaled towards a sum of one."""
    n_genes = len(vectors)
    n_neighbours = max(3, round(_NEAREST_SHARE * n_genes))
    network = neighbour_graph(vectors, n_neighbours, lambda far: np.exp(-far / np.maximum(far[:, -1:], _ROUNDING)))
    network, scale = network + network.T, np.ones(n_genes)
    for _ in range(_BALANCING_ROUNDS):
        scale = np.sqrt(scale / (network @ scale))
    return sparse.diags_array(scale) @ network @ sparse.diags_array(scale)


def displacement_test(aligned: np.ndarray) -> dict[str, np.ndarray]:
    """How far each gene's two copies lie apart, tested against the mean gene by a chi-square with one degree."""
    distance = np.linalg.norm(np.subtract(*np.split(aligned, 2)), axis=1)
    distance[distance < _ROUNDING] = 0
    fold_change = distance**2 / (np.mean(distance**2) or 1)
    p_value = stats.chi2.sf(fold_change, 1)
    fdr = stats.false_discovery_control(p_value)
    return {"distance": distance, "fold_change": fold_change, "p_value": p_value, "fdr": fdr}
