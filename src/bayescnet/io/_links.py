import gzip
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, Literal

from .._checks import require_choice
from .._data import slots
from .._data.links import read_links, require_same_coordinates
from .._files.atomic import atomic_path
from .._files.link_formats import FORMATS, format_of
from .._files.tables import FilePath
from .._log import log_done
from ..get._links import links


def write_links(
    data: slots.Data,
    path: FilePath,
    *,
    format: Literal["tsv", "csv", "bedpe", "interact"] | None = None,
    key: str = slots.LINKS,
    cell_type: str | Iterable[str] | None = None,
    gene: str | Iterable[str] | None = None,
    max_fdr: float | None = None,
    top: float | None = None,
    context: bool = False,
) -> None:
    """Write links as a table, as BEDPE or as a UCSC interact track.

    The file appears only once it is complete. Without ``max_fdr`` or ``top`` it has every tested pair, linked or
    not.

    Parameters
    ----------
    data
        An object with links.
    path
        The file, gzipped if its name ends in ``.gz``.
    format
        By default from the name: ``.tsv`` or ``.txt``; ``.csv``; ``.bedpe``; ``.interact`` or ``.interact.bed``.
    key, cell_type, gene, max_fdr, top, context
        Which links and columns, as in :func:`~bayescnet.get.links`.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> import tempfile, pathlib
    >>> mdata = bcn.datasets.simulate_multiome(n_cells=500, n_genes=20)
    >>> bcn.pp.metacells(mdata, "cell_type")
    >>> bcn.tl.bayescnet(mdata, mdata.uns["truth"]["hierarchy"].to_numpy(), model="published")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder) / "nk.bedpe"
    ...     bcn.io.write_links(mdata, path, cell_type="NK", top=0.05)
    ...     path.read_text().split()[:4]
    ['#chrom1', 'start1', 'end1', 'chrom2']
    """
    started = perf_counter()
    chosen = format or format_of(Path(path))
    require_choice("format", chosen, FORMATS)
    table = links(data, key, cell_type=cell_type, gene=gene, max_fdr=max_fdr, top=top, context=context)
    stored, dataset = read_links(data, key)
    require_same_coordinates(stored.for_genes(table["gene"].cat.categories), dataset)

    opener: Any = partial(gzip.open, compresslevel=3) if Path(path).suffix.lower() == ".gz" else open
    with atomic_path(path) as scratch, opener(scratch, "wt", encoding="utf-8", newline="") as stream:
        stream.writelines(FORMATS[chosen](table, dataset.genes, dataset.peaks, key))
    log_done("io.write_links", started, f"{len(table):,} links in {Path(path).name}")
