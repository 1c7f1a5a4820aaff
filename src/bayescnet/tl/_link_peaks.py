from time import perf_counter
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from .._checks import Seed, examples, require_choice, require_range
from .._data import slots
from .._data.dataset import Dataset
from .._data.groups import label_groups
from .._data.links import KIND, write_links
from .._data.metacells import current_metacells, metacell_params
from .._files.tables import FilePath
from .._links.rivals.signac import MAX_BACKGROUND, MIN_BACKGROUND
from .._links.runner import Runner
from .._links.table import ALL_CELLS, Links, pair_table
from .._log import log_done, logger
from ._candidates import GeneChoice, find_candidates
from ._rivals import METHODS, ON_METACELLS, Job

if TYPE_CHECKING:
    from distributed import Client


def link_peaks(
    data: slots.Data,
    method: Literal["archr", "cicero", "directnet", "scarlink", "snapatac", "signac", "distance"],
    *,
    groupby: str | None = None,
    pooled: bool = False,
    genes: GeneChoice = None,
    window: int = 250_000,
    size: int | None = None,
    use_metacells: bool = False,
    use_rep: str | None = None,
    genome: FilePath | None = None,
    n_backgrounds: int = 200,
    varp: bool = False,
    client: "Client | None" = None,
    checkpoint: FilePath | None = None,
    key_added: str | None = None,
    rna_mod: str = "rna",
    atac_mod: str = "atac",
    rna_layer: str | None = None,
    atac_layer: str | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> slots.Data | None:
    """Link peaks to genes with a re-implementation of another method, in each cell type on its own.

    Writes a link table to ``uns[key_added]`` with just a ``score``: none of these methods gives a calibrated
    probability. A pair that the method cannot score, as in a type with too few cells, is left out.
    :doc:`/other-methods` defines each score and lists where it differs from the original program's.

    Parameters
    ----------
    data
        A MuData with RNA and ATAC, or an ATAC AnnData.
    method
        ``"archr"``, ``"cicero"``, ``"directnet"``, ``"scarlink"``, ``"snapatac"``, ``"signac"``, or
        ``"distance"`` for nearest to the TSS first.
    groupby
        The ``obs`` column of cell types. By default, the types and conditions of
        :func:`bayescnet.pp.metacells`; if that has not run, all cells are pooled.
    pooled
        Fit the cells of all types together, as the one type ``"all"``.
    genes
        Some genes, or ``"markers"``. By default, every annotated, expressed gene.
    window
        Test the peaks within this many bases of the TSS.
    size
        Cells per metacell. By default the method's own: 100 for ArchR, 50 for Cicero and DIRECT-NET.
    use_metacells
        Give those three the metacells of :func:`bayescnet.pp.metacells` instead of their own.
    use_rep
        The ``obsm`` entry in which they compare cells. By default, as in :func:`bayescnet.pp.metacells`.
    genome
        A FASTA or 2bit file, with which Signac also matches its background peaks on GC content.
    n_backgrounds
        Signac's number of background peaks. With 0, its score is the plain correlation.
    varp
        Also write each type's scores to ``varp``.
    client, checkpoint
        A Dask client whose workers fit the genes, and a folder from which a stopped run resumes.
        See :doc:`/large-data`. Cicero and distance do not work gene by gene, and use neither.
    key_added
        The method's name by default.
    rna_mod, atac_mod, rna_layer, atac_layer, n_jobs, rng, copy
        See :ref:`common-arguments`.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> bcn.tl.link_peaks(mdata, "snapatac", groupby="cell_type")
    >>> bcn.get.links(mdata, "snapatac")["cell_type"].nunique()
    7
    """
    started = perf_counter()
    name = str(method).lower().replace("-", "")
    require_choice("method", name, METHODS)
    _check_options(name, groupby, size, use_metacells, genome, n_backgrounds)
    key = name if key_added is None else key_added
    data = data.copy() if copy else data
    dataset = Dataset(
        data, rna_mod=rna_mod, atac_mod=atac_mod, rna_layer=rna_layer, atac_layer=atac_layer, n_jobs=n_jobs
    )
    slots.require_free_key(data, key, KIND)
    runner = Runner(n_jobs, client, checkpoint)

    grouping, stored = {"groupby": groupby}, None
    if use_metacells or (groupby is None and slots.METACELLS in data.uns):
        stored = current_metacells(dataset)
        grouping = {option: metacell_params(data).get(option) for option in ("groupby", "condition_key")}
        use_rep = use_rep or metacell_params(data).get("use_rep")
        cell_group, groups = stored.cell_group, stored.groups.drop(columns="n_metacells")
        if metacell_params(data)["max_overlap"] > 0 and not use_metacells:
            # Overlapping metacells miss some cells, which these methods should still see.
            cell_group, groups = label_groups(dataset, **grouping)
    else:
        cell_group, groups = label_groups(dataset, groupby)
    candidates = find_candidates(dataset, cell_group, genes=genes, window=window, keep_promoters=name != "directnet")
    if pooled:
        grouping, cell_group = {}, np.minimum(cell_group, 0)
        groups = pd.DataFrame({"cell_type": pd.Categorical([ALL_CELLS]), "n_cells": [np.sum(cell_group == 0)]})

    options = {"size": size, "use_rep": use_rep, "genome": genome, "n_backgrounds": n_backgrounds, "window": window}
    stored = stored if use_metacells else None
    job = Job(dataset, runner, cell_group, candidates.windows, stored=stored, rng=np.random.default_rng(rng), **options)  # type: ignore[arg-type]
    scores = METHODS[name](job)
    params = {"method": name, "use_metacells": use_metacells} | options | grouping | dataset.source
    pairs = pair_table(candidates.windows, dataset.genes.index, dataset.peaks.index)
    status = _with_unscored(candidates.gene_status, candidates.windows.gene, scores, name)
    links = Links(pairs, groups, {"score": scores}, status, params)
    _report_empty_groups(links)
    write_links(data, key, links, varp=varp)
    log_done("tl.link_peaks", started, f"{len(pairs):,} pairs in {examples(links.labels)}, in uns[{key!r}]")
    return data if copy else None


def _check_options(
    method: str, groupby: str | None, size: int | None, use_metacells: bool, genome: FilePath | None, n_backgrounds: int
) -> None:
    if size is not None:
        require_range("size", size, 1, whole=True)
    if n_backgrounds != 0:
        require_range("n_backgrounds", n_backgrounds, MIN_BACKGROUND, MAX_BACKGROUND, whole=True)
    if use_metacells and (groupby is not None or size is not None):
        raise ValueError("With `use_metacells=True`, `pp.metacells` sets the types and the size. Pass them there.")
    if (use_metacells or size is not None) and method not in ON_METACELLS:
        raise ValueError(f"`size` and `use_metacells` apply to {examples(ON_METACELLS)}, not to {method!r}.")
    if genome is not None and method != "signac":
        raise ValueError(f"`genome` applies to 'signac', not to {method!r}.")


def _with_unscored(status: pd.DataFrame, gene: np.ndarray, scores: np.ndarray, method: str) -> pd.DataFrame:
    unscored = np.setdiff1d(gene, gene[~np.isnan(scores).all(axis=1)])
    reasons = status["status"].to_numpy(object)
    reasons[unscored] = "no co-accessible promoter peak" if method == "cicero" else "not scored in any cell type"
    return status.assign(status=pd.Categorical(reasons))


def _report_empty_groups(links: Links) -> None:
    method, is_empty = links.params["method"], np.isnan(links.values["score"]).all(axis=0)
    cure = "Pass a smaller `size`" if method in ON_METACELLS else "Use more cells"
    cure += "." if links.labels == [ALL_CELLS] else ", or try `pooled=True`."
    problem = f"{method} scores no pair in {examples(np.array(links.labels)[is_empty], 20)}: too few cells or counts."
    if is_empty.all():
        raise ValueError(f"{problem} {cure}")
    if is_empty.any():
        logger.warning("%s %s", problem, cure)
