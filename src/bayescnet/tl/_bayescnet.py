from collections.abc import Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Any, Literal

from .._checks import Seed, as_names, as_seed, require_choice, require_range
from .._data import slots
from .._data.dataset import Dataset
from .._data.links import KIND, write_links
from .._data.metacells import current_metacells, metacell_params
from .._files.tables import FilePath
from .._genome.windows import Windows
from .._links.metacells import Metacells
from .._links.published import MIN_PEAKS
from .._links.runner import Runner
from .._links.table import VALUE_COLUMNS, Links, pair_table
from .._links.type_prior import DECAY_RANGE, TypePrior
from .._log import log_done
from ._adaptive import AdaptiveLinker
from ._candidates import Candidates, GeneChoice, find_candidates
from ._published import PublishedLinker
from ._type_prior import resolve_prior

if TYPE_CHECKING:
    from distributed import Client

MODELS = ("adaptive", "published")
MAX_GROUPS = 300


def bayescnet(
    data: slots.Data,
    hierarchy: object = None,
    *,
    model: Literal["adaptive", "published"] = "adaptive",
    genes: GeneChoice = None,
    window: int = 250_000,
    decay: float = 0.5,
    covariates: str | Sequence[str] | None = None,
    varp: bool = False,
    client: "Client | None" = None,
    checkpoint: FilePath | None = None,
    key_added: str = slots.LINKS,
    rna_mod: str = "rna",
    atac_mod: str = "atac",
    rna_layer: str | None = None,
    atac_layer: str | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> slots.Data | None:
    """Link peaks to genes in every cell type at once, sharing evidence along a hierarchy of the types.

    Writes ``uns[key_added]``; read it with :func:`bayescnet.get.links`.

    Parameters
    ----------
    data
        A MuData, or an ATAC AnnData, after :func:`bayescnet.pp.annotate` and :func:`bayescnet.pp.metacells`.
    hierarchy
        How the cell types are related: (parent, child) pairs, a nested dict, a networkx graph, or any other form
        in :doc:`/hierarchies`. ``None`` learns their similarity from the data.
    model
        ``"adaptive"`` (:doc:`/adaptive-model`) gives probabilities and false discovery rates.
        ``"published"`` (:doc:`/published-model`) is the BayesCNet paper's, and gives scores only.
    genes
        Names, ``"markers"`` for the paper's marker genes, or ``None`` for every annotated, expressed gene.
    window
        Peaks within this many bases of the TSS are candidates. At most 5,000,000.
    decay
        How fast similarity falls with each edge of the hierarchy.
    covariates
        ``obs`` columns, numbers or labels, to adjust for besides depth, cell state and sample. Adaptive model only.
    varp
        Also store each cell type's scores as a gene-by-peak matrix in ``data.varp``. muon cannot filter features
        while these exist; :func:`bayescnet.get.link_matrix` has no such drawback.
    client, checkpoint
        A Dask client whose workers fit the genes, and a folder from which a stopped run resumes.
        See :doc:`/large-data`.
    key_added, rna_mod, atac_mod, rna_layer, atac_layer, n_jobs, rng, copy
        See :ref:`common-arguments`.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=1_000, n_genes=20)
    >>> bcn.pp.metacells(mdata, "cell_type")
    >>> tree = {"PBMC": {"T": ["CD4 T", "CD8 T"], "Myeloid": ["CD14 Mono", "CD16 Mono", "DC"], "Other": ["B", "NK"]}}
    >>> bcn.tl.bayescnet(mdata, tree)
    >>> links = bcn.get.links(mdata, max_fdr=0.1)
    """
    started = perf_counter()
    require_choice("model", model, MODELS)
    require_range("decay", decay, *DECAY_RANGE)
    adjusted = [] if covariates is None else as_names(covariates)
    if adjusted and model == "published":
        raise ValueError("The published model takes no `covariates`. Drop them, or use `model='adaptive'`.")
    data = data.copy() if copy else data
    dataset = Dataset(
        data, rna_mod=rna_mod, atac_mod=atac_mod, rna_layer=rna_layer, atac_layer=atac_layer, n_jobs=n_jobs
    )
    slots.require_free_key(data, key_added, KIND)
    runner = Runner(n_jobs, client, checkpoint)
    params: dict[str, Any] = {"method": model, "window": window, "decay": decay}
    params |= {"covariates": adjusted or None, "rng": as_seed(rng)}
    params |= {name: metacell_params(data).get(name) for name in ("groupby", "condition_key")} | dataset.source
    metacells = current_metacells(dataset)
    if len(metacells.groups) > MAX_GROUPS:
        raise ValueError(f"There are {len(metacells.groups)} cell types; the limit is {MAX_GROUPS}. Merge some.")
    candidates = candidates_for(dataset, metacells, params, genes)
    prior = resolve_prior(hierarchy, dataset, metacells, decay, rng)
    linker = linker_for(dataset, metacells, prior, candidates.windows, candidates.eligible, params, runner)
    results = linker.fit(candidates.windows)
    values = {name: results.pop(name) for name in VALUE_COLUMNS if name in results}
    pairs = pair_table(candidates.windows, dataset.genes.index, dataset.peaks.index).assign(**results)
    details = {"type_prior": prior.to_record()} | linker.details()
    links = Links(pairs, metacells.groups, values, candidates.gene_status, params, details)

    write_links(data, key_added, links, varp=varp)
    outcome = f"{len(links.pairs):,} pairs of {len(candidates.windows.genes):,} genes in uns[{key_added!r}]"
    log_done("tl.bayescnet", started, outcome)
    return data if copy else None


def candidates_for(dataset: Dataset, metacells: Metacells, params: dict[str, Any], genes: GeneChoice) -> Candidates:
    is_published = params["method"] == "published"
    return find_candidates(
        dataset,
        metacells.cell_group,
        genes=genes,
        window=params["window"],
        min_peaks=MIN_PEAKS if is_published else 1,
        keep_promoters=not is_published,
        keep_closed_peaks=is_published,
    )


def linker_for(
    dataset: Dataset,
    metacells: Metacells,
    prior: TypePrior,
    needed: Windows,
    eligible: Windows,
    params: dict[str, Any],
    runner: Runner,
) -> AdaptiveLinker | PublishedLinker:
    """The model, ready to fit any of the ``needed`` windows."""
    if params["method"] == "published":
        return PublishedLinker(dataset, metacells, prior, needed, runner)
    return AdaptiveLinker.learn(dataset, metacells, prior, needed, eligible, params, runner)
