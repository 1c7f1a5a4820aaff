"""Time and memory of scPOEM and its parts.

Usage: python benchmarks/scpoem_speed.py example|training|circe|umap|paper [--full]
"""

import sys
from functools import partial

import numpy as np
from common import measure, real_genes, real_peaks, show
from scipy import sparse
from scpoem_common import example, metacell_values, run_circe, run_peer
from sklearn.manifold import trustworthiness

import bayescnet as bcn
from bayescnet._embedding.training import INNER_PRODUCT, train
from bayescnet._embedding.transitions import by_row
from bayescnet._embedding.umap import N_NEIGHBOURS, umap
from bayescnet._embedding.walks import N_PAIRS, Walker
from bayescnet._links.coaccessibility import coaccessibility
from bayescnet._parallel import n_threads

AUTHORS_SECONDS = 450
"""The authors' code on their example, without Cicero; measured once, on two cores."""


def paper_sized(n_chromosomes: int = 22):
    """Simulated counts of 1,400 cells on real positions: 3,000 genes and 67,000 peaks, or their first chromosomes."""
    autosomes = [f"chr{number}" for number in range(1, 23)]
    genes, peaks = (
        table[table["chrom"].isin(autosomes)].sample(n, random_state=0).sort_index()
        for table, n in ((real_genes().drop_duplicates("gene"), 3_000), (real_peaks(), 67_000))
    )
    genes, peaks = (table[table["chrom"].isin(autosomes[:n_chromosomes])] for table in (genes, peaks))
    return bcn.datasets.simulate_multiome(
        1_400, n_types=1, genes=genes, peaks=peaks, open_share=0.1, counts_per_gene=0.3
    )


def whole_example() -> None:
    mdata, rows = example(), []
    for call in ("first", "second"):
        cost = measure(lambda: bcn.tl.scpoem(mdata))
        rows.append({"call": call, **vars(cost), "times the authors' speed": AUTHORS_SECONDS / cost.seconds})
    show("tl.scpoem on the authors' example, with Cicero", rows)


def training() -> None:
    """Random networks in which no walk stops early. Our time includes drawing the walks; gensim's does not."""
    rows, rng = [], np.random.default_rng(0)
    for n_peaks, n_genes in ((3_600, 300), (67_000, 3_000)):
        n_nodes = n_peaks + n_genes
        blocks = []
        for size in (n_peaks, n_genes):
            edges = (np.arange(n_nodes).repeat(10), rng.integers(size, size=10 * n_nodes))
            blocks.append(by_row(sparse.csr_array((np.ones(10 * n_nodes), edges), (n_nodes, size))))
        walker = Walker.build(sparse.hstack(blocks, format="csr"), sparse.csr_array((n_nodes, n_nodes)), n_peaks, 0)
        start, n_epochs = rng.uniform(-0.05, 0.05, (n_nodes, 100)), 1_000_000 // n_nodes
        walks = np.vstack([walker.epoch(seed)[:, : 1 + N_PAIRS] for seed in range(1 + n_epochs // 30)])
        pairs = n_epochs * (walker.epoch(0)[:, 1 : 1 + N_PAIRS] >= 0).sum()
        train(start, walker, INNER_PRODUCT, n_epochs=1, seed=0, n_jobs=1)
        for n_jobs in sorted({1, n_threads(None)}):
            cost = measure(partial(train, start, walker, INNER_PRODUCT, n_epochs=n_epochs, seed=0, n_jobs=n_jobs))
            peer = run_peer("gensim", n_jobs, nodes=walks[walks >= 0][:1_000_000])
            ours, theirs = pairs / cost.seconds / 1e6, peer["pairs"] / peer["seconds"] / 1e6
            rows.append({"nodes": n_nodes, "threads": n_jobs, "ours": ours, "gensim": theirs, "ratio": ours / theirs})
    show("Million pairs a second, at 100 dimensions and five negatives", rows)


def circe() -> None:
    """CIRCE is given the penalty, which spares it work: its own search (0.4.0) can fail with a cancelled Dask task."""
    rows = []
    for name, mdata in (("authors' example", example()), ("paper's size, chr1 and chr2", paper_sized(2))):
        values, peaks = metacell_values(mdata)
        first, second = (measure(partial(coaccessibility, values, None, peaks)) for _ in range(2))
        alpha = coaccessibility(values, None, peaks).alpha
        peer = float(run_circe(values, peaks, n_threads(None), alpha=alpha)["seconds"])
        times = {"first call": first.seconds, **vars(second), "CIRCE": peer, "ratio": peer / second.seconds}
        rows.append({"data": name, "peaks": len(peaks), **times})
    show("Co-accessibility from the same metacells, with the search for the penalty in our time only", rows)


def layout() -> None:
    """Needs umap-learn, which scanpy installs. Its second call shows its speed once compiled."""
    from umap import UMAP

    mdata, rows = example(), []
    bcn.tl.scpoem(mdata, networks="lasso")
    vectors = np.vstack([adata.varm["X_scpoem"] for adata in mdata.mod.values()])
    vectors = vectors[np.isfinite(vectors[:, 0])]
    programs = {
        "bayescnet": lambda: umap(vectors, np.random.default_rng(0)),
        "umap-learn": lambda: UMAP(N_NEIGHBOURS, min_dist=0.65, init="pca", n_epochs=200).fit_transform(vectors),
    }
    for name, program in programs.items():
        first, second = measure(program), measure(program)
        kept = trustworthiness(vectors, program(), n_neighbors=15)
        rows.append({"program": name, "first call": first.seconds, **vars(second), "trustworthiness": kept})
    show(f"UMAP of {len(vectors):,} vectors from the authors' example", rows)


def paper() -> None:
    mdata, rows = paper_sized(), []
    quick = ["lasso", "forest"]
    rows.append({"networks": "lasso, forest", **vars(measure(lambda: bcn.tl.scpoem(mdata, networks=quick)))})
    if "--full" in sys.argv:
        rows.append({"networks": "all three", **vars(measure(lambda: bcn.tl.scpoem(mdata)))})
    else:
        some = partial(bcn.tl.scpoem, mdata, genes=mdata["rna"].var_names[::15], n_epochs=1)
        extra = measure(partial(some, networks=["lasso", "xgboost"])).seconds
        extra -= measure(partial(some, networks="lasso")).seconds
        rows.append({"networks": "all three (XGBoost from 200 genes)", "seconds": rows[0]["seconds"] + 15 * extra})
    show("tl.scpoem on 1,400 cells, 3,000 genes and 67,000 peaks", rows)


if __name__ == "__main__":
    parts = {"example": whole_example, "training": training, "circe": circe, "umap": layout, "paper": paper}
    parts[sys.argv[1] if len(sys.argv) > 1 else "example"]()
