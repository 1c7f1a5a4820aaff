"""Every link method, side by side. Needs BAYESCNET_DATA.

python benchmarks/methods_accuracy.py planted [--genes 100] [--regimes clade smooth]
python benchmarks/methods_accuracy.py decoys
python benchmarks/methods_accuracy.py evidence
"""

import argparse
import logging
import sys
import warnings

import anndata as ad
import mudata as md
import numpy as np
import pandas as pd
import planted
from common import data_path, real_genes, show, true_hierarchy
from scipy import sparse

import bayescnet as bcn

PER_TYPE = {
    "archr": {"method": "archr"},
    "cicero": {"method": "cicero"},
    # Its own thousands of overlapping metacells would take most of this script's time.
    "directnet": {"method": "directnet", "use_metacells": True},
    "scarlink": {"method": "scarlink"},
    "snapatac": {"method": "snapatac"},
    "signac": {"method": "signac"},
    "pearson": {"method": "signac", "n_backgrounds": 0},
}
POOLED = {f"{name} pooled": options | {"pooled": True} for name, options in PER_TYPE.items()}
RIVALS = PER_TYPE | POOLED | {"distance": {"method": "distance"}}
N_DECOYS = 8
CUSTOMARY_CALLS = {
    "bayescnet": "fdr <= 0.1",
    "published": "effect / sd > 2",
    "archr": "score > 0.45",
    "cicero": "score > 0.25",
    "signac": "score > 1.645",
}


def link_with_all(data, hierarchy, rivals: dict[str, dict], **shared) -> list[str]:
    bcn.tl.bayescnet(data, hierarchy, **shared)
    bcn.tl.bayescnet(data, hierarchy, model="published", key_added="published", **shared)
    for key, options in rivals.items():
        bcn.tl.link_peaks(data, key_added=key, **options, **shared)
    return ["bayescnet", "published", *rivals]


def planted_regimes(regimes: list[str], n_genes: int) -> None:
    results = {}
    for regime in regimes:
        data = planted.plant(regime, n_genes)
        cicero = {key: options for key, options in RIVALS.items() if options["method"] == "cicero"}
        keys = link_with_all(data, true_hierarchy(data), {key: RIVALS[key] for key in RIVALS if key not in cicero})
        # Cicero needs a promoter peak, so for it each TSS moves to the end of its nearest peak.
        pairs = bcn.get.links(data, "distance")
        nearest = pairs.loc[pairs.groupby("gene", observed=True)["score"].idxmax()].set_index("gene")["peak"]
        data["rna"].var["tss"] = data["atac"].var.loc[nearest[data["rna"].var_names], "end"].to_numpy()
        for key, options in cicero.items():
            bcn.tl.link_peaks(data, key_added=key, **options)
        results |= {(key, regime): planted.accuracy(data, bcn.get.links(data, key)) for key in [*keys, *cicero]}
        print(f"Finished {regime}.", file=sys.stderr, flush=True)
    for metric in ("AUPRC", "AUPRC rare"):
        table = pd.Series({key: row[metric] for key, row in results.items()}).unstack(sort=False)
        table.loc["default / best other"] = table.loc["bayescnet"] / table.drop("bayescnet").max()
        show(f"{metric}, {n_genes} genes", table.reset_index(names="method"))


def three_loci() -> tuple[md.MuData, list[tuple[str, str]]]:
    other = planted.real_accessibility()
    data = md.read(data_path("pbmc_three_loci.h5mu"))
    data = data[data.obs_names.isin(other.obs_names)].copy()
    data.obsm["X_pca"] = other[data.obs_names].obsm["X_pca"]
    bcn.pp.annotate(data, real_genes())
    return data, list(pd.read_csv(data_path("pbmc_three_loci_tree.tsv"), sep="\t").itertuples(index=False, name=None))


def with_decoys(data: md.MuData) -> md.MuData:
    """Copies of each locus on contigs of their own, in which peaks of unrelated loci replace all but the promoter."""
    other = planted.real_accessibility()[data.obs_names].copy()
    bcn.pp.annotate(other, real_genes())
    bcn.tl.link_peaks(data, "distance")
    pool = sparse.hstack([data["atac"].X, other.X], format="csc")
    rng, columns, peaks, genes = np.random.default_rng(0), [], [], []
    for gene, pairs in bcn.get.links(data, "distance").groupby("gene", observed=True):
        own, distal = data["atac"].var_names.get_indexer(pairs["peak"]), ~pairs["promoter"].to_numpy()
        unrelated = np.flatnonzero(other.var["chrom"] != data["rna"].var.loc[gene, "chrom"]) + data["atac"].n_vars
        for copy in range(1 + N_DECOYS):
            decoys = np.roll(unrelated, rng.integers(len(unrelated)))[: len(own)]
            columns.append(np.where(distal & (copy > 0), decoys, own))
            contig = f"{'decoy' if copy else 'own'}{len(genes)}"
            peaks += [
                f"{contig}:{start}-{end}" for start, end in data["atac"].var.iloc[own][["start", "end"]].to_numpy()
            ]
            genes.append(data["rna"].var.loc[gene].to_dict() | {"gene": contig, "chrom": contig, "source": gene})
    genes = pd.DataFrame(genes)
    modalities = {
        "rna": ad.AnnData(data["rna"].to_df()[genes["source"]].set_axis(genes["gene"].tolist(), axis=1)),
        "atac": ad.AnnData(pool[:, np.concatenate(columns)].tocsr(), data.obs[[]], pd.DataFrame(index=peaks)),
    }
    for name, adata in modalities.items():
        adata.obs["total_counts"] = np.maximum(data[name].obs["total_counts"], np.ravel(adata.X.sum(axis=1)))
    combined = md.MuData(modalities)
    combined.obs["cell_type"], combined.obsm["X_pca"] = data.obs["cell_type"], data.obsm["X_pca"]
    bcn.pp.annotate(combined, genes.drop(columns="source"))
    return combined


def decoy_check() -> None:
    real, hierarchy = three_loci()
    data = with_decoys(real)
    bcn.pp.metacells(data, "cell_type")
    rows = []
    for key in link_with_all(data, hierarchy, PER_TYPE | POOLED):
        links = bcn.get.links(data, key).query("not promoter")
        own, decoy = (links[links["gene"].str.startswith(kind)] for kind in ("own", "decoy"))
        row = {"method": key, "own pairs": len(own), "decoy pairs": len(decoy)}
        row["% own above 99% of decoys"] = 100 * np.mean(own["score"] > decoy["score"].quantile(0.99))
        row["own above every decoy"] = np.sum(own["score"] > decoy["score"].max())
        rule = CUSTOMARY_CALLS.get(key.removesuffix(" pooled"))
        called = [100 * pairs.eval(rule).mean() if rule else np.nan for pairs in (own, decoy)]
        rows.append(row | {"call": rule or "", "% own called": called[0], "% decoys called": called[1]})
    show("Three real genes with their own peaks, and with peaks of other chromosomes", rows)


def real_evidence() -> None:
    cd4 = md.read(data_path("cd4_naive_scpoem.h5mu"))
    cd4.obs["cell_type"], cd4["atac"].layers["counts"] = "CD4 Naive", cd4["atac"].layers["binary"]
    bcn.pp.annotate(cd4, real_genes())
    loci, hierarchy = three_loci()
    regions = bcn.io.read_super_enhancers(data_path("blood_super_enhancers_hg19.tsv.gz"))
    evidence = {
        "capture Hi-C": {"loops": bcn.io.read_loops(data_path("blood_capture_hic_hg38.tsv.gz"))},
        # dbSUPER's genes are assigned by nearness, which would favour distance.
        "super-enhancers": {
            "super_enhancers": regions.drop(columns="gene"),
            "chain": data_path("hg19ToHg38.over.chain.gz"),
        },
    }
    matches = {
        "capture Hi-C": {"CD4 Naive": "nCD4", "CD8 Naive": "nCD8", "Mono": "Mon"},
        "super-enhancers": {
            "CD4 Naive": ["CD4 Naive Primary 7pool", "CD4 Naive Primary 8pool"],
            "CD4 Memory": ["CD4 Memory Primary 7pool", "CD4 Memory Primary 8pool"],
            "CD8 Naive": ["CD8 Naive 7pool", "CD8 Naive 8pool"],
            "Mono": "CD14",
            "B cells": ["CD19 Primary", "CD20"],
            "NK": "CD56",
        },
    }
    for name, data, tree, size in (("300 naive CD4 T cells", cd4, None, 10), ("three loci", loci, hierarchy, 50)):
        bcn.pp.metacells(data, "cell_type", size=size)
        link_with_all(data, tree, PER_TYPE)
        for kind, source in evidence.items():
            match = matches[kind] if tree else {"CD4 Naive": matches[kind]["CD4 Naive"]}
            table = bcn.tl.evaluate_links(data, **source, mapping=match, min_supported=1)
            sizes = table.drop_duplicates("cell_type")[["n_genes", "n_pairs", "n_supported"]].sum().to_dict()
            metrics = ["auprc", "auprc_low", "auprc_high", "auroc", "enrichment"]
            means = table.groupby("method", observed=True)[metrics].mean().reset_index()
            show(f"{name}, {kind}: mean of {table['cell_type'].nunique()} cell types; in all {sizes}", means)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["planted", "decoys", "evidence"])
    parser.add_argument("--genes", type=int, default=100)
    parser.add_argument("--regimes", nargs="+", default=[name for name in planted.REGIMES if name != "no links"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.getLogger("bayescnet").setLevel(logging.ERROR)
    if arguments.part == "planted":
        planted_regimes(arguments.regimes, arguments.genes)
    else:
        decoy_check() if arguments.part == "decoys" else real_evidence()
