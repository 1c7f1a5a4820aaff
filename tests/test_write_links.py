from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayescnet as bcn
from bayescnet._data.links import read_links, write_links
from bayescnet._files import link_formats, text_rows

AWKWARD = ["CD4/CD8 T", "γδ T", "=1+1", 'a "b"\tc\nd', "100% {x}", "-1", "@home"]
INTERACT = [
    *("chrom", "chromStart", "chromEnd", "name", "score", "value", "exp", "color"),
    *(f"{end}{field}" for end in ("source", "target") for field in ("Chrom", "Start", "End", "Name", "Strand")),
]


@pytest.fixture(scope="module")
def fitted(simulated, tree):
    data = simulated.copy()
    bcn.tl.bayescnet(data, tree, model="published", key_added="published")
    links, _ = read_links(data, "published")
    prob = np.random.default_rng(0).random(links.values["score"].shape, np.float32)
    pairs = links.pairs.assign(clade=pd.Categorical(np.where(links.pairs.index % 2, "T cells", None)))
    write_links(data, "bayescnet", replace(links, pairs=pairs, values={**links.values, "prob": prob, "fdr": 1 - prob}))
    return data


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(text_rows, "_ROWS_AT_ONCE", 700)


def located(data, **selection):
    links = bcn.get.links(data, **selection)
    links = links.astype(dict.fromkeys(["cell_type", "gene", "peak"], str))
    return links.join(data["atac"].var, on="peak").join(data["rna"].var[["tss", "strand"]], on="gene")


def texts(column):
    return column.astype("string").fillna("").tolist()


def assert_same(written, expected):
    assert list(written.columns) == list(expected.columns)
    for name in expected:
        if expected[name].dtype.kind == "f":
            np.testing.assert_allclose(written[name], expected[name], rtol=1e-6)
        else:
            assert texts(written[name]) == texts(expected[name])


@pytest.mark.parametrize(
    "selection",
    [{}, {"key": "published", "top": 0.1}, {"cell_type": ["B", "NK"], "gene": "GENE3", "max_fdr": 0.5}],
    ids=str,
)
@pytest.mark.parametrize("name", ["links.tsv", "links.TSV.gz"])
def test_tsv_is_the_link_table_with_coordinates(fitted, tmp_path, name, selection):
    bcn.io.write_links(fitted, tmp_path / name, **selection)
    assert_same(pd.read_csv(tmp_path / name, sep="\t"), located(fitted, **selection))


def test_bedpe_joins_the_peak_to_the_tss(fitted, tmp_path):
    bcn.io.write_links(fitted, tmp_path / "links.bedpe")
    written, links = pd.read_csv(tmp_path / "links.bedpe", sep="\t"), located(fitted)
    expected = {
        **{"#chrom1": links["chrom"], "start1": links["start"], "end1": links["end"]},
        **{"chrom2": links["chrom"], "start2": links["tss"], "end2": links["tss"] + 1},
        **{"name": links["gene"], "score": links["score"], "strand1": ".", "strand2": links["strand"]},
        "cell_type": links["cell_type"],
    }
    assert_same(written.iloc[:, :11], pd.DataFrame(expected))
    assert set(written["clade"]) == {".", "T cells"}


@pytest.mark.parametrize("key", ["bayescnet", "published"])
def test_interact_follows_the_schema(fitted, tmp_path, key):
    data = fitted.copy()
    data["atac"].var["chrom"] = "1"
    bcn.io.write_links(data, tmp_path / "links.interact", key=key)
    assert (tmp_path / "links.interact").read_text().startswith(f'track type=interact name="{key}" ')
    written = pd.read_csv(tmp_path / "links.interact", sep=r"\s+", skiprows=1, header=None).set_axis(INTERACT, axis=1)
    links = located(fitted, key=key)
    shade = links["prob"] if key == "bayescnet" else (links["score"] / links["score"].max()).clip(0)
    fields = [
        *("chr1", links[["start", "tss"]].min(axis=1), np.maximum(links["end"], links["tss"] + 1), links["gene"]),
        *((1000 * shade).round().astype(int), links["score"], links["cell_type"].str.replace(" ", "_"), 0),
        *("chr1", links["start"], links["end"], links["peak"], "."),
        *("chr1", links["tss"], links["tss"] + 1, links["gene"], links["strand"]),
    ]
    assert_same(
        written, pd.DataFrame(dict(zip(INTERACT, fields, strict=True))).sort_values("chromStart", kind="stable")
    )


def test_users_names_stay_text(fitted, tmp_path):
    data = fitted.copy()
    groups = data.uns["bayescnet"]["groups"]
    groups["cell_type"] = pd.Categorical(AWKWARD)
    groups["condition"] = pd.Categorical(["day 1"] * len(groups))
    for name in ("links.tsv", "links.bedpe", "links.interact"):
        bcn.io.write_links(data, tmp_path / name, gene="GENE3")
    names = pd.read_csv(tmp_path / "links.tsv", sep="\t")["cell_type"].unique().tolist()
    assert names == [f"'{name}" if name[0] in "=@" else name for name in AWKWARD]
    assert len({line.count("\t") for line in (tmp_path / "links.bedpe").read_text("utf-8").splitlines()}) == 1
    rows = [line.split() for line in (tmp_path / "links.interact").read_text("utf-8").splitlines()[1:]]
    assert {len(row) for row in rows} == {18}
    assert "γδ_T/day_1" in {row[6] for row in rows}


@pytest.mark.parametrize("kind", ["tsv", "bedpe", "interact"])
def test_no_links_give_only_the_header(fitted, tmp_path, kind):
    bcn.io.write_links(fitted, tmp_path / "links", format=kind, max_fdr=0)
    assert len((tmp_path / "links").read_text().splitlines()) == 1


def test_a_failure_leaves_the_old_file(fitted, tmp_path, monkeypatch):
    def interrupted(*_):
        yield "half"
        raise KeyboardInterrupt

    path = tmp_path / "links.tsv"
    path.write_text("old")
    with pytest.raises(ValueError, match="gives no `fdr`"):
        bcn.io.write_links(fitted, path, key="published", max_fdr=0.1)
    with pytest.raises(ValueError, match="tells no format"):
        bcn.io.write_links(fitted, tmp_path / "links.xlsx")
    with pytest.raises(FileNotFoundError, match="Create it first"):
        bcn.io.write_links(fitted, tmp_path / "absent" / "links.tsv")
    monkeypatch.setitem(link_formats.FORMATS, "tsv", interrupted)
    with pytest.raises(KeyboardInterrupt):
        bcn.io.write_links(fitted, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_csv_keeps_commas_in_names_and_takes_context(mdata, tmp_path):
    mdata.obs["kind"] = np.where(mdata.obs["cell_type"] == "B", 'B, "naive"', "other")
    bcn.tl.link_peaks(mdata, "distance", groupby="kind")
    bcn.io.write_links(mdata, tmp_path / "links.csv", key="distance", context=True)
    assert_same(pd.read_csv(tmp_path / "links.csv"), located(mdata, key="distance", context=True))
