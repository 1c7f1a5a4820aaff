import atexit
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from mudata import MuData
from scipy import sparse

from .._checks import Seed, require_known, require_range
from .._data import slots
from .._data.dataset import Dataset
from .._files.atomic import atomic_path
from .._files.tables import FilePath
from .._genome.sequence import ALPHABET
from .._motifs.library import DEFAULT_RELEASE, load_motifs

_BLOOD_TFS = {
    "CD4 T": "LEF1",
    "CD8 T": "RUNX3",
    "B": "EBF1",
    "NK": "EOMES",
    "CD14 Mono": "CEBPB",
    "CD16 Mono": "SPI1",
    "DC": "IRF8",
}
# From different families, so that one's site is not another's.
_OTHER_TFS = [
    "GATA1", "PAX5", "NFKB1", "MEF2C", "POU2F2", "TCF3", "STAT1", "RFX5", "MAFB", "FOXO1",
    "TEAD1", "SOX2", "HNF4A", "MYB", "RORA", "NFATC2", "EGR1", "HNF1A", "NR3C1", "ESR1",
    "GRHL2", "TFAP2A", "HOXA9", "SIX1", "ONECUT1", "CUX1", "BCL6", "GFI1", "PRDM1", "CTCF",
    "YY1", "NRF1", "SP1", "NFYA", "USF1", "SRF", "REST", "CREB1", "E2F4", "ZNF143",
]  # fmt: skip
_N_BYSTANDERS = 20
_MARK = b"simulated by bayescnet"
_GC_STRETCH = 1_000
_LINE = 100


def simulate_genome(
    data: MuData,
    path: FilePath | None = None,
    *,
    tfs: Mapping[str, str] | None = None,
    motifs: FilePath | pd.DataFrame = DEFAULT_RELEASE,
    site_share: float = 0.8,
    rng: Seed = 0,
) -> Path:
    """Give simulated data transcription factors, and write a genome with their sites in the linked peaks.

    ``data`` changes in place, so call this before computing links. Its last genes are renamed to real TFs. Each cell
    type gets a TF that it alone expresses, whose sites, drawn from the motif, lie on either strand anywhere in the
    type's truly linked peaks. Up to 20 bystander TFs keep their expression and get no sites. All other sequence is
    random, with 30% to 70% GC.

    Parameters
    ----------
    data
        From :func:`simulate_multiome`.
    path
        The FASTA file to write. By default a temporary file, which lasts until Python exits. An existing file is
        replaced only if it is a simulated genome.
    tfs
        The TF of each cell type that has one. By default, well-known ones.
    motifs
        As in :func:`~bayescnet.tl.tf_grn`.
    site_share
        The share of a type's linked peaks that get a site; 0 for none.
    rng
        The seed.

    Returns
    -------
    The file's path. ``uns["truth"]`` gains ``tfs`` (``cell_type``, ``tf``) and ``sites`` (``tf``, ``peak``,
    ``start``, ``strand``), and loses the links of the genes whose counts were drawn anew.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> genome = bcn.datasets.simulate_genome(mdata, tfs={"B": "EBF1", "NK": "GATA1"})
    >>> genome.name, mdata["rna"].var_names[-2:].tolist()
    ('genome.fa', ['GATA1', 'EBF1'])
    """
    require_range("site_share", site_share, 0, 1)
    if not isinstance(data, MuData) or slots.TRUTH not in data.uns:
        raise ValueError("`simulate_genome` rewrites genes, so it takes only data from `datasets.simulate_multiome`.")
    target, generator, dataset = _free_path(path), np.random.default_rng(rng), Dataset(data)
    table = load_motifs(motifs)
    counts_of = dict(zip(table["tf"].str.upper(), table["counts"], strict=True))
    cell_type = dataset.labels("cell_type")
    planted, bystanders = _choose_tfs(tfs, cell_type.categories, list(counts_of), len(dataset.genes))
    renamed = _renaming(dataset.genes.index, [*planted.values(), *bystanders])

    links = data.uns[slots.TRUTH]["links"]
    links = links.assign(gene=links["gene"].cat.rename_categories(lambda gene: renamed.get(gene, gene)))
    links = links[~links["gene"].isin(planted.values())].reset_index(drop=True)
    linked = links.assign(tf=links["cell_type"].astype(str).map(planted))[["tf", "peak"]].dropna().drop_duplicates()
    linked = linked[linked["peak"].isin(dataset.peaks.index) & (generator.random(len(linked)) < site_share)]
    sites = pd.DataFrame(
        _draw_sites(linked, dataset.peaks, counts_of, generator), columns=["tf", "peak", "start", "strand", "bases"]
    )
    with atomic_path(target) as scratch, scratch.open("wb") as stream:
        stream.writelines(_fasta(dataset.peaks, sites, generator))

    slots.make_writable(data)
    _rename_genes(data, renamed)
    hosts = {tf: [name for name in planted if planted[name] == tf] for tf in planted.values()}
    _express(data, {tf: dataset.cells[cell_type.isin(types)] for tf, types in hosts.items()}, generator)
    data.uns[slots.TRUTH] = data.uns[slots.TRUTH] | {
        "links": links,
        "tfs": pd.DataFrame(list(planted.items()), columns=["cell_type", "tf"]).astype("category"),
        "sites": sites.drop(columns="bases").astype("category").astype({"start": int}),
    }
    return target


def _free_path(path: FilePath | None) -> Path:
    if path is None:
        folder = tempfile.mkdtemp(prefix="bayescnet-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        return Path(folder) / "genome.fa"
    target = Path(path).expanduser()
    if target.suffix.lower() in {".gz", ".bgz", ".2bit"}:
        raise ValueError(f"The genome is written as plain FASTA, so end {target} in .fa.")
    if target.exists():
        with target.open("rb") as stream:
            if _MARK not in stream.readline(1_000):
                raise FileExistsError(f"{target} exists and is not a simulated genome. Choose another path.")
    return target


def _choose_tfs(
    tfs: Mapping[str, str] | None, cell_types: pd.Index, with_motif: list[str], n_genes: int
) -> tuple[dict[str, str], list[str]]:
    """The TF of each cell type, and the bystanders. By default, at least half of the genes keep their names."""
    others = [tf for tf in _OTHER_TFS if tf in with_motif]
    if tfs is None:
        blood = set(cell_types) <= set(_BLOOD_TFS)
        names = [_BLOOD_TFS[name] for name in cell_types] if blood else others
        tfs = dict(zip(cell_types[: n_genes // 2], names, strict=False))
    require_known(tfs, cell_types, "cell type")
    chosen = require_known([tf.upper() for tf in tfs.values()], with_motif, "TF among the motifs")
    require_range("n_genes", n_genes, len(chosen), whole=True)
    n_bystanders = min(_N_BYSTANDERS, max(n_genes // 2 - len(chosen), 0))
    return dict(tfs), [tf for tf in others[::-1] if tf not in chosen][:n_bystanders]


def _renaming(genes: pd.Index, tfs: list[str]) -> dict[str, str]:
    """From the last genes to the TFs that are not among them yet."""
    return dict(zip(genes[~genes.isin(tfs)][::-1], [tf for tf in dict.fromkeys(tfs) if tf not in genes], strict=False))


def _rename_genes(data: MuData, renamed: dict[str, str]) -> None:
    # Setting the MuData's `var_names` would also pull the modalities' columns into it, in mudata 0.3.
    for holder in (data, data.mod["rna"]):
        holder.var.index = holder.var.rename(index=renamed).index


def _express(data: MuData, hosts: dict[str, pd.Index], rng: np.random.Generator) -> None:
    """Draw genes' counts anew: about two in each of their host cells, and a trace of ambient RNA in the others."""
    rna = data.mod["rna"]
    depth, columns = rna.obs[slots.DEPTH].to_numpy(), rna.var_names.get_indexer(list(hosts))
    changes = -rna.X[:, columns].toarray().T.astype(np.float32)
    for change, cells in zip(changes, hosts.values(), strict=True):
        change += rng.poisson(np.where(rna.obs_names.isin(cells), 2, 0.002) * depth / depth.mean())
        depth = depth + change
    rna.X = rna.X + sparse.csr_matrix(changes.T) @ sparse.eye(rna.n_vars, dtype=np.float32, format="csr")[columns]
    rna.obs[slots.DEPTH] = depth


def _draw_sites(
    linked: pd.DataFrame, peaks: pd.DataFrame, counts_of: dict[str, np.ndarray], rng: np.random.Generator
) -> Iterator[tuple[str, str, int, str, np.ndarray]]:
    """A site for each TF and peak, in a stretch of the peak that it has to itself."""
    for peak, tfs in linked.groupby("peak", observed=True)["tf"]:
        edges = np.linspace(peaks.at[peak, "start"], peaks.at[peak, "end"], len(tfs) + 1).astype(int)
        for tf, first, last in zip(rng.permutation(tfs.tolist()), edges[:-1], edges[1:], strict=True):
            cumulative = counts_of[tf.upper()].cumsum(axis=0)
            bases = (rng.random(cumulative.shape[1]) * cumulative[-1] > cumulative).sum(axis=0)
            if last - first >= len(bases):
                strand, bases = ("+", bases) if rng.random() < 0.5 else ("-", 3 - bases[::-1])
                yield str(tf), str(peak), rng.integers(first, last - len(bases) + 1), strand, bases


def _fasta(peaks: pd.DataFrame, sites: pd.DataFrame, rng: np.random.Generator) -> Iterator[bytes]:
    letters = np.frombuffer(ALPHABET.encode(), np.uint8)
    for chrom, on_chrom in peaks.groupby("chrom", observed=True):
        n_stretches = on_chrom["end"].max() // _GC_STRETCH + 1
        draws = rng.integers(256, size=(n_stretches, _GC_STRETCH), dtype=np.uint8)
        is_gc = draws < (256 * rng.uniform(0.3, 0.7, (n_stretches, 1))).astype(np.uint8)
        # The lowest bit chooses A or T, and the other base of the same half of the alphabet is C or G.
        bases = ((draws & 1) * np.uint8(3) ^ is_gc).ravel()
        for start, site in sites.loc[sites["peak"].isin(on_chrom.index), ["start", "bases"]].itertuples(index=False):
            bases[start : start + len(site)] = site
        yield b">%b %b\n" % (str(chrom).encode(), _MARK)
        yield np.pad(letters[bases].reshape(-1, _LINE), ((0, 0), (0, 1)), constant_values=ord("\n")).tobytes()
