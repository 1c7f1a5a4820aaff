from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._checks import Seed, as_seed, require_range
from .._data import slots
from .._data.links import read_links
from .._data.metacells import read_metacells
from .._files.tables import FilePath
from .._genome.windows import Windows
from .._links.decoys import decoy_windows
from .._links.runner import Runner
from .._links.sampling import sample_genes
from .._links.type_prior import TypePrior
from ._bayescnet import MODELS, candidates_for, linker_for

if TYPE_CHECKING:
    from distributed import Client

_FDR_THRESHOLDS = (0.01, 0.05, 0.1, 0.2)
_TOP_THRESHOLDS = (0.01, 0.05, 0.1, 0.25)
_DONOR_PAIRS = 100_000


def decoy_check(
    data: slots.Data,
    key: str = slots.LINKS,
    *,
    n_decoys: int = 5,
    max_pairs: int = 20_000,
    thresholds: Sequence[float] | None = None,
    client: "Client | None" = None,
    checkpoint: FilePath | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Test on your own data whether links are called where there can be none.

    Genes are given the windows of unrelated loci, and fitted with the model, prior and cut-offs of the stored links.
    Decoys reveal confounding by depth, state or batch. They cannot reveal a neighbouring peak taken for the true one.

    Parameters
    ----------
    data
        An object with links from :func:`bayescnet.tl.bayescnet`.
    key
        Which links.
    n_decoys
        Decoy windows per gene, as far as the data have unrelated loci.
    max_pairs
        Genes are sampled until their own windows hold this many gene-peak pairs.
    thresholds
        Values of ``fdr``; or for the published model, top fractions of the positive scores.
    client, checkpoint
        A Dask client whose workers fit the genes, and a folder from which a stopped run resumes.
        See :doc:`/large-data`.
    n_jobs, rng
        See :ref:`common-arguments`.

    Returns
    -------
    A row per threshold: the calls, pairs (in all cell types) and rate of calls in own and in decoy windows.
    ``decoy_fdr``, the ratio of the rates, should not exceed a threshold of ``fdr``.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=1_000, n_genes=40)
    >>> bcn.pp.metacells(mdata, "cell_type")
    >>> bcn.tl.bayescnet(mdata, mdata.uns["truth"]["hierarchy"])
    >>> check = bcn.tl.decoy_check(mdata, n_decoys=2)
    >>> bool((check["decoy_calls"] < check["own_calls"]).all())
    True
    """
    require_range("n_decoys", n_decoys, 1, 100, whole=True)
    require_range("max_pairs", max_pairs, 1, 1_000_000, whole=True)
    for threshold in () if thresholds is None else thresholds:
        require_range("thresholds", threshold, 0, 1)
    links, dataset = read_links(data, key, n_jobs)
    runner = Runner(n_jobs, client, checkpoint)
    params, seed = dict(links.params), as_seed(rng)
    if params["method"] not in MODELS:
        raise ValueError(f"Decoys can be fitted for the models of `tl.bayescnet`, not for {params['method']!r}.")
    metacells = read_metacells(dataset)
    if not metacells.groups[["n_cells", "n_metacells"]].equals(links.groups[["n_cells", "n_metacells"]]):
        raise ValueError("The cells or metacells have changed since the links were fitted. Run `tl.bayescnet` again.")

    candidates = candidates_for(dataset, metacells, params, links.pairs["gene"].unique())
    own = sample_genes(candidates.windows, dataset.genes.index, max_pairs, seed)
    donors = sample_genes(candidates.eligible, dataset.genes.index, _DONOR_PAIRS, seed)
    rounds = decoy_windows(own.genes, donors, dataset.genes, params["window"], n_decoys, np.random.default_rng(seed))
    prior = TypePrior.from_record(links.details["type_prior"])
    linker = linker_for(dataset, metacells, prior, Windows.joined(own, *rounds), candidates.eligible, params, runner)

    has_fdr = "fdr" in links.values
    column, criterion = ("prob", "max_fdr") if has_fdr else ("score", "top")
    own_values = links.for_genes(dataset.genes.index[own.genes]).values[column]
    decoy_values = np.vstack([linker.estimate(windows)[column] for windows in rounds])
    rows = []
    for threshold in (_FDR_THRESHOLDS if has_fdr else _TOP_THRESHOLDS) if thresholds is None else thresholds:
        called = np.where(links.called(**{criterion: threshold}), links.values[column], np.inf)
        # With no call to go by, a decoy counts if it could have been called by itself.
        cutoff = called.min(initial=1 - threshold) if has_fdr else called.min(axis=0)
        row = {"criterion": criterion, "threshold": threshold}
        for name, values in (("own", own_values), ("decoy", decoy_values)):
            calls = np.count_nonzero(values >= cutoff)
            row |= {f"{name}_calls": calls, f"{name}_pairs": values.size, f"{name}_rate": calls / values.size}
        rows.append(row)
    table = pd.DataFrame(rows)
    return table.assign(decoy_fdr=(table["decoy_rate"] / table["own_rate"]).clip(upper=1))
