"""Memory and scaling on atlases read from disk, and on Dask workers. Linux only.

Usage: python benchmarks/atlas.py [genome] [million] [workers] [estimate] [--model published] [--dask] [--genes N]

Needs BAYESCNET_DATA, and BAYESCNET_SCRATCH for the generated files, which are kept for the next run. Their cells are
repeats of 10,000 simulated ones. Each size runs in a new process.
"""

import argparse
import resource
from dataclasses import replace
from functools import partial
from time import perf_counter, process_time
from unittest.mock import patch

import dask
import mudata as md
import numpy as np
from atlas_data import SIMULATED_CELLS, atlas_path, genome_path, open_lazily
from common import in_new_process, measure, real_peaks, show, true_hierarchy
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_limits

import bayescnet as bcn
from bayescnet._data.dataset import Dataset
from bayescnet._genome.windows import tss_windows
from bayescnet._links import runner
from bayescnet._links.loci import Loci

WINDOW = 250_000
TARGET = {"cells": 1_000_000, "peaks": 500_000, "genes": 20_000, "workers": 64}
TARGET |= {"counts_per_cell": 12_000, "gb_per_s": 0.2}  # assumed: non-zero counts, and the scheduler's throughput


def peak_gb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def chosen_genes(mdata: md.MuData, options: argparse.Namespace) -> np.ndarray | None:
    return options.genes and np.random.default_rng(0).choice(mdata["rna"].var_names, options.genes, replace=False)


def chain(features: str, n_cells: int, options: argparse.Namespace) -> dict:
    """Metacells, links and TF networks from a file, with the seconds of each and the whole process's peak memory."""
    path = atlas_path(features, n_cells)
    mdata = open_lazily(path) if options.dask else md.read_h5mu(path, backed=True)
    genes = chosen_genes(mdata, options)
    row, started = {"cells": n_cells, "peaks": mdata["atac"].n_vars}, perf_counter()
    bcn.pp.metacells(mdata, "cell_type", sample_key="sample", n_jobs=options.n_jobs)
    row |= {"metacells_s": perf_counter() - started, "metacells_gb": peak_gb()}
    started = perf_counter()
    bcn.tl.bayescnet(mdata, true_hierarchy(mdata), model=options.model, genes=genes, n_jobs=options.n_jobs)
    row |= {"links_s": perf_counter() - started, "links_gb": peak_gb()}
    started = perf_counter()
    bcn.tl.tf_grn(mdata, genome_path(features), n_jobs=options.n_jobs)
    row |= {"tfs_s": perf_counter() - started, "peak_gb": peak_gb()}
    return row | {"genes": mdata.uns["bayescnet"]["pairs"]["gene"].nunique()}


def measured_chain(features: str, n_cells: int, options: argparse.Namespace) -> dict:
    in_new_process(atlas_path, features, n_cells)
    in_new_process(genome_path, features)
    return in_new_process(chain, features, n_cells, options)


def genome(options: argparse.Namespace) -> None:
    show(f"All features, 18 types, {options.model} (target: 6 GB)", [measured_chain("genome", 100_000, options)])


def million(options: argparse.Namespace) -> None:
    rows = [measured_chain("chr1", n_cells, options) for n_cells in (100_000, 1_000_000)]
    show(f"Chromosome 1, 60 types, {options.model} (target: 12 GB)", rows)
    small, large = (row["metacells_s"] + row["links_s"] + row["tfs_s"] for row in rows)
    print(f"Ten times the cells take {large / small:.1f} times as long (target: at most 12).")


def workers(options: argparse.Namespace) -> None:
    """Wall time of the whole call, so it needs two idle cores."""
    mdata, rows = md.read_h5mu(atlas_path(options.features, SIMULATED_CELLS)), []
    warm_up = bcn.datasets.simulate_multiome(n_cells=500, n_genes=100)
    for data in (mdata, warm_up):
        bcn.pp.metacells(data, "cell_type")
    fit = partial(bcn.tl.bayescnet, model=options.model, n_jobs=options.n_jobs)
    for n_workers in (1, 2) * options.repeats:
        local = LocalCluster(
            n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        )
        with local, Client(local) as client:
            fit(warm_up, true_hierarchy(warm_up), client=client)
            cost = measure(
                partial(fit, mdata, true_hierarchy(mdata), genes=chosen_genes(mdata, options), client=client)
            )
        rows.append({"workers": n_workers, **vars(cost)})
    show(f"Features of {options.features}, 10,000 cells, {options.model}", rows)
    ratios = [f"{one['seconds'] / two['seconds']:.2f}" for one, two in zip(rows[::2], rows[1::2], strict=True)]
    print(f"Two workers are {', '.join(ratios)} times as fast as one (target: 1.6).")


class LastPass(Exception):
    """Carries the method and loci that a call gave the runner."""


def estimate(options: argparse.Namespace) -> None:
    """Costs measured on 100,000 cells, and scaled in proportion to the cells and their counts."""
    mdata = md.read_h5mu(atlas_path("chr1", 100_000), backed=True)
    bcn.pp.metacells(mdata, "cell_type", sample_key="sample", n_jobs=1)
    dataset, started = Dataset(mdata, n_jobs=1), process_time()
    counts = dataset.accessibility.feature_rows()
    read_s = (process_time() - started) / counts.nnz

    windows = tss_windows(dataset.genes, dataset.peaks, WINDOW)
    no_counts = np.empty((0, TARGET["cells"]))
    batches = runner.batched_pairs(Loci.load(windows, lambda _: no_counts, lambda _: no_counts))
    regions = [np.unique(windows.peak[pairs]) for pairs in batches]
    fit_pairs = runner.Runner.fit_pairs
    times_sent = sum(dataset.accessibility.feature_cells[peaks].sum() for peaks in regions) / counts.nnz

    def intercept(self: runner.Runner, method: runner.Method, loci: Loci, description: str, **how: bool) -> dict:
        if description == "Linking":
            raise LastPass(method, loci)
        return fit_pairs(self, method, loci, description, **how)

    # A wider window on fewer peaks holds as many of them as the target's.
    window = WINDOW * TARGET["peaks"] // len(real_peaks())
    try:
        with patch.object(runner.Runner, "fit_pairs", intercept):
            bcn.tl.bayescnet(mdata, true_hierarchy(mdata), model=options.model, window=window)
    except LastPass as last:
        method, loci = last.args
    task = list(loci.with_windows(loci.windows.of_genes(np.arange(0, len(loci.windows.genes), 40))))
    method = replace(method, memo=None) if options.model == "adaptive" else method
    method(task[0])  # loads the kernels
    started = process_time()
    with threadpool_limits(1):
        list(map(method, task))
    gene_s = (process_time() - started) / len(task)
    measured = {"read_ns_per_count": read_s * 1e9, "times_a_count_is_sent": times_sent, "gene_s": gene_s}
    show("Measured on 100,000 cells of 60 types", [measured | {"peaks": np.mean([len(x.window) for x in task])}])

    n_counts = TARGET["cells"] * TARGET["counts_per_cell"]
    minutes = {
        "caller_reads": n_counts * read_s / 60,
        "caller_sends": n_counts * times_sent * 8e-9 / TARGET["gb_per_s"] / 60,
        "workers_fit": TARGET["genes"] * gene_s * TARGET["cells"] / mdata.n_obs / TARGET["workers"] / 60,
    }
    show(f"ESTIMATE in minutes, not run, for {TARGET}. Sending overlaps fitting.", [minutes])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (genome, million, workers, estimate)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--model", default="adaptive", choices=["adaptive", "published"])
    parser.add_argument("--dask", action="store_true", help="read through Dask arrays instead of a backed h5mu")
    parser.add_argument("--genes", type=int, help="fit only this many random genes")
    parser.add_argument("--features", default="genome", choices=["genome", "chr1"], help="for the part `workers`")
    parser.add_argument("--n-jobs", type=int)
    parser.add_argument("--repeats", type=int, default=2, help="for the part `workers`")
    parser.add_argument("--no-trim", action="store_true", help="let Dask's workers keep the memory that they free")
    arguments = parser.parse_args()
    if arguments.no_trim:
        dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None})
    for name in arguments.parts:
        parts[name](arguments)
