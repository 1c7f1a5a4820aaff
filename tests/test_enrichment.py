import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

import bayescnet as bcn
from bayescnet._genome.gene_sets import regulatory_domains

GENES = [f"GENE{number}" for number in range(1, 31)]
SETS = {"first": GENES[:8], "odd": GENES[::2], "last": [*GENES[-6:], "ABSENT"], "tiny": GENES[:2]}
GMT = "a, b\tfirst\tCD2\tCD3E\nc\t\tCD19\n"


@pytest.fixture(scope="module")
def data():
    return bcn.datasets.simulate_multiome(n_cells=20, n_genes=30)


@pytest.mark.parametrize(
    "text",
    [
        GMT,
        "\ufeffMy sets\n\n" + GMT.replace("\n", "\t\t\r\n\t\t\r\n"),
        GMT.replace("a, b", '"a, b"').replace("CD2", " CD2 \tCD2"),
        GMT.replace("CD2", "CD2,1.0") + "# a remark\nempty\tset\n" + GMT,
    ],
)
def test_gmt_as_it_is_saved(tmp_path, text):
    (tmp_path / "sets.gmt").write_bytes(text.encode())
    assert bcn.io.read_gmt(tmp_path / "sets.gmt") == {"a, b": ["CD2", "CD3E"], "c": ["CD19"]}


def test_gmt_keeps_different_sets_of_one_name(tmp_path):
    (tmp_path / "sets.gmt").write_text("a\tR-1\tCD2\na\tR-2\tCD4\n")
    assert bcn.io.read_gmt(tmp_path / "sets.gmt") == {"a": ["CD2"], "a (R-2)": ["CD4"]}


@pytest.mark.parametrize("text", ["", GMT.replace("\t", ";"), GMT + "d none CD4\n"])
def test_gmt_without_tabs_is_refused(tmp_path, text):
    (tmp_path / "sets.gmt").write_text(text)
    with pytest.raises(ValueError, match="by tabs"):
        bcn.io.read_gmt(tmp_path / "sets.gmt")


@given(st.sets(st.sampled_from(GENES), min_size=1))
def test_genes_get_fishers_exact_test(data, query):
    expected = {}
    for name in ("first", "odd", "last"):
        members = set(SETS[name]) & set(GENES)
        table = [[len(query & members), len(query - members)], [len(members - query), 30 - len(query | members)]]
        expected[name] = stats.fisher_exact(table, alternative="greater").pvalue
    fdr = dict(zip(expected, multipletests(list(expected.values()), method="fdr_bh")[1], strict=True))
    found = bcn.tl.enrichment(data, SETS, genes=query)
    assert set(found["gene_set"]) == {name for name in expected if query & set(SETS[name])}
    assert found["p_value"].is_monotonic_increasing
    for row in found.itertuples():
        assert (row.p_value, row.fdr) == pytest.approx((expected[row.gene_set], fdr[row.gene_set]))
        assert set(row.genes.split(";")) == query & set(SETS[row.gene_set])


def test_the_background_is_the_tested_genes(data, caplog):
    data = data.copy()
    bcn.tl.link_peaks(data, "distance", genes=GENES[:20], key_added="bayescnet")
    found = bcn.tl.enrichment(data, SETS, genes=[*GENES[:4], "GENE30"])
    assert found[["gene_set", "n_query", "enrichment"]].to_numpy().tolist() == [["first", 4, 2.5], ["odd", 4, 1]]
    assert "1 of 5 genes are not in the background" in caplog.text
    assert bcn.tl.enrichment(data, SETS, genes=GENES[:4], background=GENES[:16])["enrichment"][0] == 2


def test_sets_in_another_case_or_as_a_decoupler_table(data):
    table = pd.DataFrame([(name, gene.title()) for name in SETS for gene in SETS[name]], columns=["source", "target"])
    found, expected = (bcn.tl.enrichment(data, sets, genes=GENES[:5]) for sets in (table, SETS))
    pd.testing.assert_frame_equal(found, expected)


def literal_domains(genes):
    def basal(gene):
        return (gene.tss - 5_000, gene.tss + 1_000) if gene.strand == "+" else (gene.tss - 1_000, gene.tss + 5_000)

    for gene in genes.itertuples():
        others = [other for other in genes.itertuples() if other.chrom == gene.chrom]
        left = max([gene.tss - 1_000_000, *(basal(other)[1] for other in others if other.tss < gene.tss)])
        right = min([gene.tss + 1_000_000, *(basal(other)[0] for other in others if other.tss > gene.tss)])
        yield max(min(left, basal(gene)[0]), 0), max(right, basal(gene)[1])


@given(
    st.lists(
        st.tuples(st.sampled_from("12"), st.integers(0, 12) | st.integers(0, 5_000), st.sampled_from("+-")), min_size=1
    )
)
def test_domains_follow_greats_rule(rows):
    genes = pd.DataFrame(rows, columns=["chrom", "tss", "strand"]).assign(tss=lambda table: table["tss"] * 1_000)
    assert list(regulatory_domains(genes)[["start", "end"]].itertuples(index=False)) == list(literal_domains(genes))


@pytest.mark.parametrize("genome_size", [None, 5e7])
def test_peaks_get_greats_binomial_test(data, genome_size):
    genes, peaks = data["rna"].var, data["atac"].var
    domains = dict(zip(genes.index, literal_domains(genes), strict=True))
    middle, query = ((peaks["start"] + peaks["end"]) // 2).to_numpy(), np.r_[0:40:2, 280:283]
    found = bcn.tl.enrichment(data, SETS, peaks=peaks.index[query], genome_size=genome_size)
    assert found["gene_set"].tolist()[0] == "first"
    assert len(found) == 3
    reached = {gene for gene, (start, end) in domains.items() if any((start <= middle[query]) & (middle[query] < end))}
    by_gene = bcn.tl.enrichment(data, SETS, genes=reached).set_index("gene_set")
    for row in found.itertuples():
        covered = np.zeros(5_000_000, bool)
        for gene in set(SETS[row.gene_set]) & set(GENES):
            covered[slice(*domains[gene])] = True
        chance = covered.sum() / genome_size if genome_size else covered[middle].mean()
        assert row.n_overlap == covered[middle[query]].sum()
        assert row.p_value == pytest.approx(stats.binomtest(row.n_overlap, 23, chance, "greater").pvalue)
        assert row.gene_fdr == pytest.approx(by_gene.at[row.gene_set, "fdr"])


def test_an_annotation_restores_the_genes_that_were_filtered_out(data):
    few, peaks = data[:, ~data.var_names.isin(GENES[3:20])].copy(), data["atac"].var_names[30:90]
    found = bcn.tl.enrichment(few, SETS, peaks=peaks, annotation=data["rna"].var.rename_axis("gene").reset_index())
    pd.testing.assert_frame_equal(found, bcn.tl.enrichment(data, SETS, peaks=peaks))


@pytest.fixture
def modules(data):
    lists = {(0, "gene"): GENES[:6], (0, "peak"): data["atac"].var_names[:30], (1, "gene"): GENES[20:27]}
    rows = [(*labels, feature) for labels, features in lists.items() for feature in features]
    return pd.DataFrame(rows, columns=["module", "kind", "feature"]).astype("category")


def test_each_list_of_a_module_is_tested_by_itself_against_the_embedded_genes():
    data = bcn.datasets.simulate_multiome(n_cells=300, n_genes=30)
    bcn.tl.scpoem(data, genes=GENES[:10] + GENES[11:], networks="lasso", n_epochs=2)
    modules = bcn.tl.gene_modules(data, min_size=4, max_size=8)
    found = bcn.tl.enrichment(data, SETS, modules=modules)
    for (module, kind), features in modules.groupby(["module", "kind"], observed=True)["feature"]:
        query = {"genes": features, "background": GENES[:10] + GENES[11:]} if kind == "gene" else {"peaks": features}
        alone = bcn.tl.enrichment(data, SETS, **query)
        assert found["p_value"][(found["module"] == module) & (found["kind"] == kind)].tolist() == list(
            alone["p_value"]
        )


def test_a_real_pathway_is_found_from_half_of_its_genes(real_data):
    genes = pd.read_csv(real_data / "genes_hg38.tsv.gz", sep="\t").drop_duplicates("gene")
    data = bcn.datasets.simulate_multiome(n_cells=7, genes=genes, peaks=genes[["chrom", "start", "end"]][:1])
    pathway = bcn.io.read_gmt(real_data / "reactome.gmt.gz")["Cholesterol biosynthesis"]
    found = bcn.tl.enrichment(data, real_data / "reactome.gmt.gz", genes=[*pathway[::2], *genes["gene"][::200]])
    assert found["gene_set"][0] == "Cholesterol biosynthesis"


@pytest.mark.parametrize(
    ("sets", "options", "error", "message"),
    [
        (SETS, {}, ValueError, "exactly one of"),
        (SETS, {"genes": GENES, "cell_type": "B"}, ValueError, "goes with `tf`"),
        (SETS, {"tf": "GATA1"}, KeyError, "Run `tl.tf_grn` first"),
        (SETS, {"genes": ["ABSENT"]}, ValueError, "not in the background"),
        (SETS, {"genes": []}, ValueError, "is empty"),
        (SETS, {"peaks": []}, ValueError, "is empty"),
        (SETS, {"peaks": ["chr1:1-2"]}, KeyError, "Unknown peak"),
        (SETS, {"genes": GENES, "min_size": 20}, ValueError, "they have 2 to 15"),
        ({"entrez": [914, 916]}, {"genes": GENES}, ValueError, "'914'.*same kind of name"),
    ],
)
def test_errors(data, sets, options, error, message):
    with pytest.raises(error, match=message):
        bcn.tl.enrichment(data, sets, **options)


def test_plot(data, modules):
    table = bcn.tl.enrichment(data, {"$a$": SETS["first"], "odd": SETS["odd"]}, genes=GENES[:6])
    ax = bcn.pl.enrichment(table)
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_yticklabels()] == [r"\$a\$", "odd"]
    np.testing.assert_allclose(ax.collections[0].get_offsets()[:, 0], table["enrichment"])
    ax = bcn.pl.enrichment(bcn.tl.enrichment(data, SETS, modules=modules))
    assert [label.get_text() for label in ax.get_xticklabels()] == [
        "module 0, genes",
        "module 0, peaks",
        "module 1, genes",
    ]
    assert bcn.pl.enrichment(table, max_fdr=1e-9).texts[0].get_text() == "No gene set at FDR ≤ 1e-09"
    assert bcn.pl.enrichment(table[:0]).texts[0].get_text() == "The table has no rows"
