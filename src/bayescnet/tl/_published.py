"""The published model, set up from a user's data."""

from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._genome.windows import Windows
from .._links.loci import Loci
from .._links.metacells import Metacells
from .._links.published import MIN_METACELLS, PublishedModel
from .._links.runner import Runner
from .._links.type_prior import TypePrior

MAX_DENSE_ROWS = 10_000


class PublishedLinker:
    def __init__(
        self, dataset: Dataset, metacells: Metacells, prior: TypePrior, needed: Windows, runner: Runner
    ) -> None:
        n_metacells = metacells.groups["n_metacells"].to_numpy()
        if n_metacells.sum() < MIN_METACELLS:
            raise ValueError("The published model needs two metacells. Run `pp.metacells` with a smaller `size`.")
        if prior.tree is None and np.minimum(n_metacells, needed.sizes.max()).sum() > MAX_DENSE_ROWS:
            raise ValueError(
                f"Without a tree, the published model would invert more than {MAX_DENSE_ROWS:,} rows per gene. "
                "Pass a tree as `hierarchy`, or use a smaller `window` or larger metacells."
            )
        membership = metacells.membership
        per_million = 1e6 / (dataset.expression.depth @ membership)
        self.loci = Loci.load(
            needed,
            lambda genes: dataset.expression.summed_rows(membership, genes, lambda sums: sums * per_million),
            lambda peaks: dataset.accessibility.summed_rows(membership, peaks, binary=True),
        )
        self.model = PublishedModel(prior, np.cumsum([0, *n_metacells]))
        self.runner = runner

    def estimate(self, windows: Windows) -> dict[str, Any]:
        return self.runner.fit_pairs(self.model, self.loci.with_windows(windows), "Linking")

    fit = estimate  # the model has no error rates to add

    def details(self) -> dict[str, Any]:
        return {}
