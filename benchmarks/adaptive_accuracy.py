"""Accuracy and error rates of both models on links planted in real accessibility (see planted.py)."""

import sys
import warnings
from dataclasses import replace
from unittest.mock import patch

import networkx as nx
import numpy as np
import pandas as pd
import planted
from common import show, true_hierarchy
from planted import REGIMES, accuracy, plant, true_effects

import bayescnet as bcn
from bayescnet._links.adaptive.prior import GENE_MULTIPLIERS, Prior

N_GENES = 400
SEEDS = range(101, 101 + int(sys.argv[1] if len(sys.argv) > 1 else 3))
CONTRASTS = [("T", "Myeloid"), ("CD4 naive T", "CD8 naive T"), ("naive B", "CD14+ Monocytes")]


def fitted(mdata, **options) -> pd.DataFrame:
    bcn.tl.bayescnet(mdata, true_hierarchy(mdata), **options)
    return bcn.get.links(mdata)


def each_type_alone(mdata) -> pd.DataFrame:
    """No sharing: a run per type, with its own prior."""
    tables = []
    for name in mdata.obs["cell_type"].cat.categories:
        alone = mdata[mdata.obs["cell_type"] == name].copy()
        tables.append(fitted(alone))
    return pd.concat(tables, ignore_index=True)


def with_true_prior(mdata) -> pd.DataFrame:
    """The same inference, handed the distribution that the links were drawn from."""

    def true_prior(initial: Prior, *_) -> Prior:
        clade_sizes = np.diff(initial.shapes.clade_bounds)
        shapes = initial.shapes._replace(
            sizes=np.array([planted.EFFECT]),
            link_variance=np.array([planted.EFFECT_SD**2]),
            group_variance=np.array([1e-8]),
        )
        weights = np.zeros(len(initial.shape_weights))
        weights[: len(clade_sizes)] = clade_sizes / clade_sizes.sum()
        genes = 0.25 * (GENE_MULTIPLIERS.min() == GENE_MULTIPLIERS) + 0.75 * (GENE_MULTIPLIERS == 1)
        return replace(
            initial,
            shapes=shapes,
            shape_weights=weights,
            size_weights=np.ones(1),
            gene_weights=genes,
        )

    odds = mdata["atac"].var["true_odds"].to_numpy() + 1e-12
    with (
        patch("bayescnet.tl._adaptive.learn_prior", true_prior),
        patch("bayescnet._links.adaptive.model.peak_features", lambda window, _: odds[window.peak]),
        patch.object(Prior, "odds", lambda _, true_odds: true_odds),
    ):
        return fitted(mdata)


def differential(mdata) -> dict[str, float]:
    """Calls of `tl.differential_links`. One is false unless the planted effects differ in its direction."""
    sizes = mdata.obs["cell_type"].value_counts()
    calls = false = 0
    for contrast in CONTRASTS:
        table = bcn.tl.differential_links(mdata, *contrast, max_fdr=0.1)
        graph, means = nx.DiGraph(true_hierarchy(mdata)), []
        for side in contrast:
            types = sizes[sizes.index.isin([side, *nx.descendants(graph, side)])]
            means.append(sum(n * true_effects(mdata, table, name) for name, n in types.items()) / types.sum())
        calls, false = calls + len(table), false + np.sum((means[0] - means[1]) * np.sign(table["effect"]) < 1e-9)
    return {"differential calls": calls, "differential false": false}


def summary(rows: list[dict]) -> pd.DataFrame:
    """Means over seeds; false shares are of all the seeds' calls together."""
    table = pd.DataFrame(rows).assign(false=lambda t: t["false share"].fillna(0) * t["calls"])
    means = table.groupby(["regime", "model"], sort=False).mean().reset_index()
    means["worst seed"] = table.groupby(["regime", "model"], sort=False)["false share"].max().to_numpy()
    means["false share"] = means.pop("false") / means["calls"]
    means["differential false"] /= means["differential calls"]
    return means


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)
    rows = []
    for regime in sys.argv[2:] or REGIMES:
        for seed in SEEDS:
            mdata = plant(regime, N_GENES, seed)
            rows.append({"regime": regime, "model": "adaptive"} | accuracy(mdata, fitted(mdata)) | differential(mdata))
            others = {"published": lambda data: fitted(data, model="published")}
            if regime == "clade":
                others["true prior"] = with_true_prior
            if regime in ("clade", "wrong tree"):
                others["each type alone"] = each_type_alone
            rows += [{"regime": regime, "model": name} | accuracy(mdata, fit(mdata)) for name, fit in others.items()]
    show(
        f"{N_GENES} genes, {N_GENES * planted.N_PEAKS * 13:,} pairs; calls at fdr <= 0.1; {len(SEEDS)} seeds",
        summary(rows),
    )
