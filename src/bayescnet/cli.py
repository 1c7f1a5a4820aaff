"""The ``bayescnet`` command. Slow imports wait until the arguments are parsed, so that ``--help`` is quick."""

import argparse
import logging
import signal
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from types import FrameType
from typing import TYPE_CHECKING, Any

from . import __version__, io, pp, tl
from ._log import logger

if TYPE_CHECKING:
    from ._data.slots import Data

BAD_INPUT, FILE_ERROR, OUT_OF_MEMORY = 2, 3, 4
_STOPPED = 128
"""Plus the signal's number, as shells report it."""

_SOURCE = ("rna_mod", "atac_mod", "rna_layer", "atac_layer", "n_jobs")
_METACELLS = ("groupby", "size", "max_overlap", "use_rep", "labels", "sample_key", "condition_key", "rng")
_LINKS = ("hierarchy", "model", "genes", "window", "decay", "covariates", "checkpoint", "key_added", "rng")

_EXIT_CODES = """\
exit codes:
  0         done
  1         a fault in bayescnet
  2         bad arguments or data; the same command will fail again
  3         a file could not be read or written
  4         out of memory
  130, 143  stopped by Ctrl-C or SIGTERM"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit code."""
    options = _parser().parse_args(argv)
    try:
        with _as_batch_job(options.quiet):
            _run(options)
    except KeyboardInterrupt as stop:
        return _fail("Stopped.", _STOPPED + (stop.args[0] if stop.args else signal.SIGINT))
    except (ValueError, KeyError, FileNotFoundError) as error:
        if options.traceback:
            traceback.print_exc()
        return _fail(error.args[0] if isinstance(error, KeyError) else error, BAD_INPUT)
    except OSError as error:
        return _fail(error, FILE_ERROR)
    except MemoryError:
        return _fail("Out of memory. Ask for more, or lower --window or --n-jobs.", OUT_OF_MEMORY)
    return 0


def _run(options: argparse.Namespace) -> None:
    options.links = options.links or options.output.with_suffix(".links.tsv.gz")
    options.genes = "markers" if options.genes == ["markers"] else options.genes
    _check_files(options)

    from ._data import on_disk
    from ._data.links import read_links
    from ._files.atomic import atomic_path

    with on_disk.opened(options.input) as data:
        pp.annotate(data, options.annotation, **_given(options, "rna_mod", "atac_mod"))
        _check_later_steps(data, options)
        pp.metacells(data, **_given(options, *_METACELLS, *_SOURCE))
        tl.bayescnet(data, **_given(options, *_LINKS, *_SOURCE))
        thresholds = read_links(data, options.key_added)[0].thresholds(options.max_fdr, options.top)
        # Neither file appears until both are complete.
        with atomic_path(options.output) as output, atomic_path(options.links) as table:
            io.write_links(data, table, key=options.key_added, max_fdr=thresholds["max_fdr"], top=thresholds["top"])
            on_disk.save(data, options.input, output)
    logger.info("Wrote %s and %s", options.output, options.links)


def _given(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    """The named options that were set, so that the others keep their functions' defaults."""
    return {name: getattr(options, name) for name in names if getattr(options, name) is not None}


def _check_files(options: argparse.Namespace) -> None:
    from ._files.link_formats import format_of

    format_of(options.links)
    for path in filter(None, (options.input, options.annotation)):
        if not path.is_file():
            raise ValueError(f"{path} is not a file.")
    suffix = options.input.suffix.lower()
    if suffix not in (".h5mu", ".h5ad") or options.output.suffix.lower() != suffix:
        raise ValueError("The input and --output must both be .h5mu files, or for ATAC alone both .h5ad files.")
    inputs = [Path(name).resolve() for name in _given(options, "input", "annotation", "hierarchy").values()]
    if options.checkpoint is not None and options.checkpoint.is_file():
        raise ValueError(f"--checkpoint must name a folder, and {options.checkpoint} is a file.")
    for path in (options.output, options.links):
        if path.resolve() in inputs or path.is_dir():
            raise ValueError(f"{path} is an input or a folder. Choose another name for the output.")
        if path.exists() and not options.overwrite:
            raise ValueError(f"{path} exists. Choose another name, or pass --overwrite.")
        if not path.parent.is_dir():
            raise ValueError(f"The folder {path.parent} does not exist. Create it first.")
        TemporaryFile(dir=path.resolve().parent).close()  # fails now if the folder is read-only


def _check_later_steps(data: "Data", options: argparse.Namespace) -> None:
    """Refuse now what would otherwise fail only after the metacells, or after the links."""
    from ._checks import require_known, require_range
    from ._data.dataset import Dataset
    from ._data.links import KIND
    from ._data.slots import require_free_key
    from ._genome.windows import MAX_WINDOW
    from ._links.hierarchy_sources import load_hierarchy
    from ._links.type_prior import DECAY_RANGE
    from .tl._type_prior import hierarchy_source

    ranges = {"max_fdr": (0, 1), "top": (0, 1), "window": (1, MAX_WINDOW), "decay": DECAY_RANGE, "rng": (0, 2**63)}
    for name, value in _given(options, *ranges).items():
        require_range("--" + name.replace("_", "-"), value, *ranges[name])
    if options.model == "published" and _given(options, "max_fdr", "covariates"):
        raise ValueError("The published model takes neither --covariates nor --max-fdr. Choose its links with --top.")
    require_free_key(data, options.key_added, KIND)
    dataset = Dataset(data, **_given(options, *_SOURCE))
    for name in options.covariates or ():
        dataset.column(name)
    cell_types = dataset.labels(options.groupby).categories
    if dataset.gene_table.empty:
        raise ValueError("An ATAC file has no genes. Name a GTF or a table of genes with --annotation.")
    if options.genes not in (None, "markers"):
        require_known(options.genes, dataset.genes.index, "gene")
    if options.hierarchy is not None:
        load_hierarchy(hierarchy_source(options.hierarchy, dataset, options.groupby), cell_types)


def _fail(message: object, code: int) -> int:
    print(f"bayescnet: error: {message}", file=sys.stderr)
    return code


@contextmanager
def _as_batch_job(quiet: bool) -> Iterator[None]:
    """Log each step, and treat a scheduler's SIGTERM like Ctrl-C, so that half-written files are removed."""

    def stop(number: int, frame: FrameType | None) -> None:
        raise KeyboardInterrupt(number)

    handler, level = logging.StreamHandler(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    previous = signal.signal(signal.SIGTERM, stop)
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # mudata's, which no option can heed
            yield
    finally:
        signal.signal(signal.SIGTERM, previous)
        logger.setLevel(level)
        logger.removeHandler(handler)


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bayescnet", description="Cell type-specific enhancer-gene links.")
    parser.add_argument("--version", action="version", version=f"bayescnet {__version__}")
    run = parser.add_subparsers(required=True, metavar="COMMAND").add_parser(
        "run",
        help="link peaks to genes in every cell type",
        usage="%(prog)s INPUT --groupby COLUMN --output FILE [options]",
        description="Run pp.annotate, pp.metacells and tl.bayescnet, and write the object and a link table.\n"
        "An option that is left out has the default of its function.",
        epilog=_EXIT_CODES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = run.add_argument_group("files").add_argument
    add("input", type=_path, metavar="INPUT", help="an .h5mu with RNA and ATAC counts, or an .h5ad with ATAC alone")
    add("-o", "--output", type=_path, required=True, metavar="FILE", help="the input with the results added")
    add("--links", type=_path, metavar="FILE", help=".tsv, .csv, .bedpe or .interact (default: OUTPUT.links.tsv.gz)")
    add("--max-fdr", type=float, metavar="X", help="list the links within this FDR (default: 0.1; 1 lists every pair)")
    add("--top", type=float, metavar="X", help="list this top share of each type's scores (published model: 0.1)")
    add("--overwrite", action="store_true", help="replace outputs that exist")

    add = run.add_argument_group("pp.annotate").add_argument
    add("--annotation", type=_path, metavar="FILE", help="a GTF or a table of genes (default: the input's coordinates)")

    add = run.add_argument_group("pp.metacells").add_argument
    add("--groupby", required=True, metavar="COLUMN", help="the obs column of cell types")
    add("--size", type=int, metavar="N", help="cells per metacell")
    add("--max-overlap", type=float, metavar="X", help="the share of cells that two metacells may have in common")
    add("--use-rep", metavar="KEY", help="the obsm entry in which to compare cells")
    add("--labels", metavar="COLUMN", help="your own metacells")
    add("--sample-key", metavar="COLUMN", help="samples, donors or batches, which a metacell never mixes")
    add("--condition-key", metavar="COLUMN", help="conditions, each of which gets its own links")

    add = run.add_argument_group("tl.bayescnet").add_argument
    add("--hierarchy", metavar="TREE", help="a file, a Newick tree, 'pbmc' or 'dendrogram' (default: learn one)")
    add("--model", choices=["adaptive", "published"], default="adaptive")
    add("--genes", nargs="+", metavar="GENE", help="test only these, or 'markers'")
    add("--window", type=int, metavar="BASES", help="the greatest distance from a TSS to a peak")
    add("--decay", type=float, metavar="X", help="how fast similarity falls along the hierarchy")
    add("--covariates", nargs="+", metavar="COLUMN", help="obs columns to adjust for")
    add("--checkpoint", type=_path, metavar="FOLDER", help="keep finished batches here, and resume from them")
    add("--key-added", default="bayescnet", metavar="KEY", help="where in uns the links go")

    add = run.add_argument_group("all steps").add_argument
    for kind in ("rna", "atac"):
        add(f"--{kind}-mod", metavar="NAME", help=f"the {kind.upper()} modality (default: {kind})")
        add(f"--{kind}-layer", metavar="NAME", help="its raw counts (default: the layer 'counts', or else X)")
    add("--n-jobs", type=int, metavar="N", help="threads (default: every core that the job may use)")
    add("--rng", type=int, metavar="SEED", help="the random seed (default: 0)")
    add("-q", "--quiet", action="store_true", help="report only warnings and errors")
    add("--traceback", action="store_true", help="show where an error in the arguments or data was found")
    return parser
