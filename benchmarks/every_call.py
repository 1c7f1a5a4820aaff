"""Time the public calls in one new process with an empty numba cache: `every_call.py [small|pbmc|pbmc10x]`.

Imports and compilation count towards the first call that needs them. Calls that this script does not cover
are listed at the end as not timed.
"""

import os
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from common import in_new_process, measure, pbmc_sized, show, true_hierarchy

import bayescnet as bcn

SIZES = {
    "small": lambda: bcn.datasets.simulate_multiome(1_000, 150),
    "pbmc": pbmc_sized,
    "pbmc10x": lambda: pbmc_sized(100_000),
}


def main(size, folder):
    rows = []

    def timed(name, *args, note="", **kwargs):
        module, function = name.split(".")
        results = []
        cost = measure(lambda: results.append(getattr(getattr(bcn, module), function)(*args, **kwargs)))
        rows.append({"call": name, "of": note, **vars(cost)})
        print(f"{name} {note}: {cost.seconds:.1f} s, {cost.extra_gb:.1f} GB", file=sys.stderr, flush=True)
        plt.close("all")
        return results[0]

    data = SIZES[size]()
    tree, (kind, other) = true_hierarchy(data), data.obs["cell_type"].value_counts().index[:2]
    genome = timed("datasets.simulate_genome", data, folder / "genome.fa")
    timed("pp.annotate", data)
    timed("pp.qc", data)
    timed("pp.gene_activity", data)
    timed("pp.metacells", data, "cell_type")
    timed("tl.bayescnet", data, tree)
    timed("tl.bayescnet", data, tree, model="published", key_added="published", note="published")
    timed("tl.learn_hierarchy", data)
    best = timed("get.links", data).nlargest(1, "score").iloc[0]
    for name in ("get.gene_status", "get.metacells", "get.hierarchy", "get.type_covariance", "pl.hierarchy"):
        timed(name, data)
    timed("get.link_matrix", data, kind)
    timed("pl.link_heatmap", data)
    timed("pl.links", data, best["gene"])
    timed("pl.link_evidence", data, best["gene"], best["peak"])
    timed("tl.differential_links", data, kind, other)
    timed("pl.decoy_check", timed("tl.decoy_check", data))
    timed("io.write_links", data, folder / "links.bedpe", top=0.1)
    timed("io.read_loops", folder / "links.bedpe")
    peaks = data["atac"].var
    variants = peaks[["chrom"]].assign(variant=peaks.index, pos=peaks["end"])[:2_000]
    timed("tl.variant_genes", data, variants)
    timed("io.read_motifs")
    timed("tl.tf_grn", data, genome, top=0.1)
    tf = timed("get.tf_hubs", data, cell_type=kind)["tf"].iloc[0]
    for name in ("get.tf_edges", "get.tf_triplets", "get.tf_graph", "pl.tf_hubs"):
        timed(name, data, cell_type=kind)
    timed("pl.tf_overlap", data)
    timed("pl.tf_network", data, tf, cell_type=kind)
    timed("io.write_graphml", data, folder / "tfs.graphml", cell_type=kind)
    for method in ("distance", "archr", "signac", "snapatac", "cicero"):
        timed("tl.link_peaks", data, method, note=method)
    for method, n_genes in (("scarlink", 200), ("directnet", 5)):  # a search or 100 trees for each gene and type
        some = list(data["rna"].var_names.to_series().sample(min(n_genes, data["rna"].n_vars), random_state=0))
        timed("tl.link_peaks", data, method, genes=some, note=f"{method}, {len(some)} genes")
    for name in ("tl.coaccessibility", "tl.gene_network", "tl.scpoem"):
        timed(name, data, cell_type=kind)
    timed("get.nearest_peaks", data)
    modules = timed("tl.gene_modules", data)
    timed("pl.scpoem_umap", data)
    bcn.tl.scpoem(data, cell_type=other, networks="lasso", key_added="other")
    bcn.tl.scpoem(data, cell_type=kind, networks="lasso", key_added="kind")
    timed("pl.differential_regulation", timed("tl.differential_regulation", data, key="kind", other_key="other"))
    genes = list(data["rna"].var_names)
    sets = [[f"set {start}", "", *genes[start : start + 20]] for start in range(0, len(genes), 10)]
    (folder / "sets.gmt").write_text("\n".join(map("\t".join, sets)))
    gene_sets = timed("io.read_gmt", folder / "sets.gmt")
    timed("pl.enrichment", timed("tl.enrichment", data, gene_sets, modules=modules))

    planted = data.uns["truth"]["links"].join(peaks, on="peak", how="inner")
    evidence = {"super_enhancers": timed("io.read_super_enhancers", planted), "min_supported": 1}
    timed("pl.evaluation", timed("tl.evaluate_links", data, ["bayescnet", "archr"], **evidence))
    timed("tl.compare_methods", bcn.tl.evaluate_links(data, ["bayescnet", "archr"], **evidence, per_gene=True))
    timed("io.read_crispr", planted[["gene", "chrom", "start", "end"]].assign(regulated=True))
    timed("io.read_variants", variants)
    timed("io.read_genes", data["rna"].var.rename_axis("gene").reset_index())
    timed("io.read_hierarchy", data.uns["truth"]["hierarchy"])
    study = timed("datasets.simulate_gwas", data, folder)
    timed("pl.heritability", timed("tl.heritability", data, **study))
    timed("io.write_ldsc_annotations", data, folder, genotypes=study["genotypes"], chain=None, cell_type=kind)
    timed("pp.pair_cells", data["rna"], data["atac"])
    for name in ("simulate_multiome", "simulate_paper", "pbmc_hierarchy", "haematopoiesis_hierarchy"):
        timed(f"datasets.{name}")

    show(f"{data.n_obs:,} cells, {data.n_vars:,} features", rows)
    parts = ("pp", "tl", "get", "pl", "io", "datasets")
    public = {f"{part}.{name}" for part in parts for name in getattr(bcn, part).__all__}
    print("\nNot timed:", *sorted(public - {row["call"] for row in rows}), flush=True)


if __name__ == "__main__":
    # In a child, since this process has imported numba, and so chosen its cache, already.
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"NUMBA_CACHE_DIR": scratch, "MPLBACKEND": "Agg"}
        in_new_process(main, sys.argv[1] if len(sys.argv) > 1 else "small", Path(scratch))
