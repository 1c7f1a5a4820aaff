"""Gene sets tested against lists of genes, and through GREAT's regulatory domains against lists of peaks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse, stats

from .._checks import as_names, examples
from .._log import logger
from .chromosomes import require_shared_chromosome, shared_codes
from .intervals import incidence, overlaps
from .symbols import find_genes

BASAL_UPSTREAM = 5_000
BASAL_DOWNSTREAM = 1_000
MAX_EXTENSION = 1_000_000


def _upper_tail(overlap: np.ndarray, n_all: int, set_size: np.ndarray, n_drawn: int) -> np.ndarray:
    """The hypergeometric chance of at least ``overlap``, computed once for each distinct case."""
    cases, case = np.unique(overlap * (n_all + 1) + set_size, return_inverse=True)
    return stats.hypergeom.sf(cases // (n_all + 1) - 1, n_all, cases % (n_all + 1), n_drawn)[case]


@dataclass(frozen=True)
class GeneSets:
    """Sets within a background of genes."""

    names: np.ndarray
    genes: pd.Index
    members: sparse.csr_array
    """Genes by sets."""
    sizes: np.ndarray

    @classmethod
    def within(cls, sets: Mapping[str, Iterable[str]], genes: pd.DataFrame, min_size: int, max_size: int) -> Self:
        """The sets that have from ``min_size`` to ``max_size`` of ``genes``."""
        lists = [as_names(members) for members in sets.values()]
        codes, symbols = pd.factorize(np.array(list(chain.from_iterable(lists)), object))
        found = find_genes(symbols, genes)
        logger.info("%d of the gene sets' %d genes are in the background.", (found >= 0).sum(), len(found))
        gene, owner = found[codes], np.repeat(np.arange(len(lists)), [len(members) for members in lists])
        members = incidence(gene[gene >= 0], owner[gene >= 0], (len(genes), len(lists)))
        sizes = members.sum(axis=0)
        if not sizes.any():
            raise ValueError(
                f"No gene of the sets ({examples(symbols)}) is among the background's ({examples(genes.index)}). "
                "Use sets with the same kind of name, or put the symbols in `var['gene_name']`."
            )
        kept = np.flatnonzero((sizes >= min_size) & (sizes <= max_size))
        if not len(kept):
            raise ValueError(
                f"No set has from {min_size} to {max_size} of the {len(genes):,} background genes: they have "
                f"{sizes.min()} to {sizes.max()}. Change `min_size` or `max_size`."
            )
        return cls(np.array(list(sets), object)[kept], genes.index, members[:, kept], sizes[kept])

    def over_representation(self, genes: np.ndarray) -> pd.DataFrame:
        """A one-sided hypergeometric test of each set among these distinct genes."""
        overlap = self.members[genes].sum(axis=0)
        p_values = _upper_tail(overlap, len(self.genes), self.sizes, len(genes))
        return self.table(genes, overlap, len(genes), self.sizes / len(self.genes), p_values)

    def table(
        self,
        genes: np.ndarray,
        overlap: np.ndarray,
        n_query: int,
        chance: np.ndarray,
        p_values: np.ndarray,
        **more: np.ndarray,
    ) -> pd.DataFrame:
        """The sets with any overlap, best first. The others count towards the FDR."""
        shown = np.flatnonzero(overlap)
        shown = shown[np.argsort(p_values[shown], kind="stable")]
        by_set, names = self.members[genes].tocsc(), self.genes[genes].to_numpy(object)
        listed = [";".join(names[by_set.indices[by_set.indptr[at] : by_set.indptr[at + 1]]]) for at in shown]
        columns = {
            "gene_set": self.names[shown],
            "set_size": self.sizes[shown],
            "n_query": np.full(len(shown), n_query),
            "n_overlap": overlap[shown],
            "enrichment": overlap[shown] / (n_query * chance[shown]),
            "p_value": p_values[shown],
            "fdr": stats.false_discovery_control(p_values)[shown],
            **{name: values[shown] for name, values in more.items()},
            "genes": np.array(listed, object),
        }
        return pd.DataFrame(columns)


def regulatory_domains(genes: pd.DataFrame) -> pd.DataFrame:
    """GREAT's "basal plus extension" domain of each gene, all of which have a TSS.

    The basal domain is 5 kb upstream and 1 kb downstream, or 5 kb on both sides if the strand is unknown. Each
    side extends to the nearest other gene's basal domain, but no further than 1 Mb from the TSS.
    """
    tss, chrom = genes["tss"].to_numpy(np.int64), shared_codes(genes["chrom"])[0]
    basal_start = tss - np.where(genes["strand"].isin(["-"]), BASAL_DOWNSTREAM, BASAL_UPSTREAM)
    basal_end = tss + np.where(genes["strand"].isin(["+"]), BASAL_DOWNSTREAM, BASAL_UPSTREAM)
    start, end = np.maximum(tss - MAX_EXTENSION, 0), tss + MAX_EXTENSION
    for rows in pd.Series(chrom).groupby(chrom).indices.values():
        rows = rows[np.argsort(tss[rows], kind="stable")]
        taken_before = np.append(0, np.maximum.accumulate(basal_end[rows]))
        taken_after = np.append(np.minimum.accumulate(basal_start[rows][::-1])[::-1], end.max())
        start[rows] = np.maximum(start[rows], taken_before[np.searchsorted(tss[rows], tss[rows], side="left")])
        end[rows] = np.minimum(end[rows], taken_after[np.searchsorted(tss[rows], tss[rows], side="right")])
    start, end = np.maximum(np.minimum(start, basal_start), 0), np.maximum(end, basal_end)
    return pd.DataFrame({"chrom": genes["chrom"], "start": start, "end": end})


class RegionTest:
    """GREAT's tests. Chance is the share of ``peaks`` in a set's domains, or given ``genome_size`` of all bases."""

    def __init__(self, sets: GeneSets, genes: pd.DataFrame, peaks: pd.DataFrame, genome_size: float | None) -> None:
        require_shared_chromosome(peaks["chrom"], genes["chrom"], "the peaks", "the genes")
        self.sets, self.domains = sets, regulatory_domains(genes)
        self.peak_genes = self._genes_at(peaks["chrom"], (peaks["start"] + peaks["end"]) // 2)
        self.peak_sets = self.peak_genes @ sets.members
        if genome_size is None:
            self.chance = self.peak_sets.sum(axis=0) / len(peaks)
            reachable = self.peak_genes.sum(axis=0) > 0
        else:
            self.chance = self._bases_per_set(genome_size) / genome_size
            reachable = np.ones(len(genes), bool)
        self.n_reachable, self.reachable_sizes = int(reachable.sum()), sets.members[reachable].sum(axis=0)

    def _genes_at(self, chrom: pd.Series, position: pd.Series) -> sparse.csr_array:
        point, gene = overlaps(pd.DataFrame({"chrom": chrom, "start": position, "end": position + 1}), self.domains)
        return incidence(point, gene, (len(position), len(self.domains)))

    def _bases_per_set(self, genome_size: float) -> np.ndarray:
        """Between two consecutive edges of domains, all bases belong to the same genes."""
        edges = self.domains.melt("chrom", value_name="at").sort_values(["chrom", "at"], ignore_index=True)
        lengths = edges.groupby("chrom", observed=True)["at"].diff(-1).abs().fillna(0).to_numpy(float)
        stretches = self._genes_at(edges["chrom"], edges["at"])
        if (covered := lengths[np.diff(stretches.indptr) > 0].sum()) > genome_size:
            raise ValueError(
                f"The genes' domains cover {covered:,.0f} bases, more than `genome_size`. Give it in bases."
            )
        return lengths @ (stretches @ self.sets.members)

    def __call__(self, peaks: np.ndarray) -> pd.DataFrame:
        """The binomial test over these distinct peaks, and as ``gene_fdr`` the hypergeometric one over their genes."""
        overlap, genes = self.peak_sets[peaks].sum(axis=0), np.unique(self.peak_genes[peaks].indices)
        p_values = stats.binom.sf(overlap - 1, len(peaks), self.chance)
        gene_overlap = self.sets.members[genes].sum(axis=0)
        by_gene = _upper_tail(gene_overlap, max(self.n_reachable, 1), self.reachable_sizes, len(genes))
        gene_fdr = stats.false_discovery_control(by_gene)
        return self.sets.table(genes, overlap, len(peaks), self.chance, p_values, gene_fdr=gene_fdr)
