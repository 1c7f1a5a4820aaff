import gzip

import pandas as pd
import pytest

import bayescnet as bcn

LOOPS = [["chr1", 100, 200, "chr1", 5_000, 6_000], ["chr2", 0, 50, "chr2", 100_000, 100_900]]
ROWS = "chr1\t100\t200\tchr1\t5000\t6000\nchr2\t0\t50\tchr2\t100000\t100900\n"
HEADER = "chrom1\tstart1\tend1\tchrom2\tstart2\tend2\n"
SCREEN = (
    "chrom,chromStart,chromEnd,measuredGeneSymbol,Significant,EffectSize,ValidConnection,CellType\n"
    "chr1,10,20,A,TRUE,-0.2,TRUE,K562\nchr1,10,20,B,TRUE,0.2,TRUE,K562\nchr1,30,40,A,FALSE,-0.01,TRUE,K562\n"
    "chr1,50,60,A,TRUE,-0.9,overlaps potential promoter,K562\nchr1,70,80,A,NA,NA,TRUE,K562\n"
)


@pytest.fixture
def saved(tmp_path):
    def save(text):
        path = tmp_path / "table.txt.gz"
        path.write_bytes(gzip.compress(text.encode()))
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        HEADER + ROWS,
        "#" + HEADER.upper() + ROWS,
        "# a comment\ntrack name=loops\n" + ROWS.replace("\n", "\t.\t12\t+\t-\r\n\r\n"),
        "#chr1\tx1\tx2\tchr2\ty1\ty2\n# juicer_tools version 1.22.01\n" + ROWS,
        "My loops;;;;;\n" + (HEADER + ROWS).replace("\t", ";"),
        ROWS.replace("\t", ",").replace("100000", "1e+05"),
        ROWS.replace("\t", "  "),
        ROWS.replace("5000", "5,000"),
    ],
)
def test_bedpe_as_it_is_saved(saved, text):
    assert bcn.io.read_loops(saved(text)).to_numpy().tolist() == LOOPS


def test_tables_with_and_without_names():
    loops = bcn.io.read_loops(pd.DataFrame(LOOPS))
    assert loops.to_numpy().tolist() == LOOPS
    listed = bcn.io.read_loops(loops.assign(cell_types=["B, T", "NK"]).set_axis([7, 7]))
    assert listed["cell_type"].tolist() == ["B", "T", "NK"]
    pd.testing.assert_frame_equal(bcn.io.read_loops(listed), listed)
    assert len(bcn.io.read_loops(loops.assign(cell_type="CD4-positive, alpha-beta T cell"))) == 2


def test_peak_matrix_keeps_scores_from_five_and_counts_from_zero(saved):
    path = saved(
        "baitChr baitStart baitEnd baitID baitName oeChr oeStart oeEnd oeID oeName dist Mon nCD4 clusterID\n"
        "1 101 200 7 A;B 1 5001 6000 9 . 5350 5 4.99 34\n1 101 200 7 A;B X 1 90 11 . NA 6.1 12 8\n".replace(" ", "\t")
    )
    assert bcn.io.read_loops(path).to_numpy().tolist() == [
        ["1", 100, 200, "1", 5_000, 6_000, "Mon"],
        ["1", 100, 200, "X", 0, 90, "Mon"],
        ["1", 100, 200, "X", 0, 90, "nCD4"],
    ]
    assert bcn.io.read_loops(path, min_score=10)["cell_type"].tolist() == ["nCD4"]
    with pytest.raises(ValueError, match="Lower `min_score`"):
        bcn.io.read_loops(path, min_score=50)


def test_peak_matrix_types_that_differ_only_in_signs(saved):
    header = "baitChr,baitStart,baitEnd,oeChr,oeStart,oeEnd,CD25+,CD25-\n"
    with pytest.raises(ValueError, match="Rename them"):
        bcn.io.read_loops(saved(header + "1,1,9,1,51,90,1,7\n"))


def test_ibed_has_no_cell_types(saved):
    header = (
        "bait_chr,bait_start,bait_end,bait_name,otherEnd_chr,otherEnd_start,otherEnd_end,otherEnd_name,N_reads,score"
    )
    path = saved(header + "\nchr1,101,200,A,chr1,5001,6000,.,40,5.5\nchr1,101,200,A,chr1,7001,8000,.,9,3\n")
    assert bcn.io.read_loops(path).to_numpy().tolist() == LOOPS[:1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (HEADER, "no usable rows"),
        ("chr1\t100\t200\n", "no column"),
        (ROWS + "chr3\t1\t2\n", "line 3"),
        (ROWS.replace("100\t200", "abc\t200"), "'abc' in line 1"),
        (HEADER + ROWS.replace("6000", "4000"), "line 2"),
        (HEADER + ROWS.replace("\t5000", "\t"), "no value in line 2"),
        (ROWS.replace("100000", "1.23E+08"), "exact position"),
    ],
)
def test_bad_loops_are_explained(saved, text, message):
    with pytest.raises(ValueError, match=message):
        bcn.io.read_loops(saved(text))


def test_super_enhancers_from_bed_and_dbsuper(saved):
    assert bcn.io.read_super_enhancers(saved("chr1\t5\t90\tSE_1\t3\n")).to_numpy().tolist() == [["chr1", 5, 90]]
    table = bcn.io.read_super_enhancers(saved("chrom,start,stop,se_id,gene_symbol,cell_name\nchr1,5,90,SE_1,A,CD14\n"))
    assert table.to_dict("records") == [{"chrom": "chr1", "start": 5, "end": 90, "gene": "A", "cell_type": "CD14"}]


def test_crispr_needs_a_significant_decrease(saved):
    screen = bcn.io.read_crispr(saved(SCREEN))
    assert screen[["start", "gene", "regulated"]].to_numpy().tolist() == [
        [10, "A", True],
        [10, "B", False],
        [30, "A", False],
    ]
    pd.testing.assert_frame_equal(bcn.io.read_crispr(screen), screen)
    with pytest.raises(ValueError, match="'maybe' in line 4"):
        bcn.io.read_crispr(saved(SCREEN.replace("FALSE", "maybe")))
    with pytest.raises(ValueError, match="no outcome"):
        bcn.io.read_crispr(screen.drop(columns="regulated"))


def test_real_files(real_data):
    loops = bcn.io.read_loops(real_data / "blood_capture_hic_hg38.tsv.gz")
    assert (len(loops.drop(columns="cell_type").drop_duplicates()), loops["cell_type"].nunique()) == (51_141, 9)
    assert len(bcn.io.read_super_enhancers(real_data / "blood_super_enhancers_hg19.tsv.gz")) == 13_921
