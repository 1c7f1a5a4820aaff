"""What helps to judge a link besides its statistics: where its peak lies, and how often both ends are seen."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .._genome.intervals import overlaps
from .._genome.windows import promoters
from .._links.metacells import membership_matrix
from .._links.table import Links
from .assay import Assay
from .dataset import Dataset
from .groups import group_cells, groups_of
from .links import pair_positions, require_same_coordinates

LOCATIONS = ["promoter", "other promoter", "gene body", "distal"]


def with_context(links: Links, dataset: Dataset) -> Links:
    require_same_coordinates(links, dataset)
    gene, peak = pair_positions(links, dataset)
    cells = group_cells(dataset, groups_of(links.groups, links.params))
    membership = membership_matrix(cells, len(dataset.cells))
    n_cells = np.array([len(own) or np.nan for own in cells], np.float32)

    def shares(assay: Assay, features: np.ndarray) -> np.ndarray:
        used, position = np.unique(features, return_inverse=True)
        return (assay.group_sums(membership, used, binary=True).T / n_cells)[position]

    seen = {"open_share": shares(dataset.accessibility, peak), "expressed_share": shares(dataset.expression, gene)}
    pairs = links.pairs.assign(location=_locations(dataset, gene, peak, links.pairs["promoter"].to_numpy()))
    return replace(links, pairs=pairs, values={**links.values, **seen})


def _locations(dataset: Dataset, gene: np.ndarray, peak: np.ndarray, is_promoter: np.ndarray) -> pd.Categorical:
    genes, peaks = dataset.genes, dataset.peaks
    owner, inside = overlaps(genes, peaks)
    tests = [
        is_promoter,
        np.isin(peak, overlaps(promoters(genes), peaks)[1]),
        np.isin(gene * len(peaks) + peak, owner * len(peaks) + inside),
    ]
    return pd.Categorical.from_codes(np.select(tests, range(len(tests)), len(tests)), LOCATIONS)
