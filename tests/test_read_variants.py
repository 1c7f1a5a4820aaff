import gzip

import pandas as pd
import pytest

import bayescnet as bcn
from bayescnet._files import chunks

CONTIGS = "".join(f"##contig=<ID=scaffold{number}>\n" for number in range(300))
VCF = "##fileformat=VCFv4.2\n{}#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO{}\n"
FILES = {
    "plink.assoc": " CHR  SNP  BP  P\n  6  rs1  1000  1e-9\n  6  rs2  1500  0.2\n  7  rs3  2000  5e-8\n 7 rs4 9 NA\n",
    "ssf.tsv.gz": "chromosome\tbase_pair_location\tneg_log_10_p_value\trsid\n6\t1000\t400\trs1\n6\t5\t7\trs2\n"
    "7\t2000\t8\trs3\n",
    "regenie.txt": "CHROM GENPOS ID LOG10P\n6 1000 rs1 9\n6 1500 rs2 1\n7 2000 rs3 8\n",
    "bolt.txt": "SNP\tCHR\tBP\tGENPOS\tP_BOLT_LMM_INF\nrs1\t6\t1000\t0.1\t1E-400\nrs3\t7\t2000\t0.2\t1E-9\n",
    "excel.csv": "My hits;;;\n\nRSID;Chr;Position;P value\n\n rs1 ;6 ;1.000;1,5E-9\n;;;\nRSID;Chr;Position;P value\n"
    "rs3;7;2.000;0\n",
    "hits.bed": 'track name="hits"\n6\t999\t1000\trs1\t0\t+\n6\t10\t500\tlong\t0\t+\n7\t1999\t2000\trs3\t0\t+\n',
    "headed.bed": "#chrom\tchromStart\tchromEnd\tname\n6\t999\t1000\trs1\n7\t1999\t2000\trs3\n",
    "hits.vcf.gz": VCF.format(CONTIGS, "") + "6\t1000\trs1\tA\tG\t.\t.\t.\n7\t2000\trs3\tA\tG,T\t.\t.\t.\n",
    "typed.vcf": VCF.format("", "") + "6 1000 rs1 A G . . .\n7  2000  rs3 A G . . .\n",
    "gwas.vcf": VCF.format("##FORMAT=<ID=LP,Number=A>\n", "\tFORMAT\tstudy")
    + "6\t1000\trs1\tA\tG\t.\t.\t.\tES:LP\t1:9\n6\t1500\trs2\tA\tG\t.\t.\t.\tES:LP\t9:1\n"
    + "7\t2000\trs3\tA\tG\t.\t.\t.\tLP\t8\n",
    "catalog.tsv": "CHR_ID\tCHR_POS\tSNPS\tP-VALUE\n6\t1000\trs1\t1E-6\n6;6\t10;20\trs5; rs6\t1E-9\n"
    "1 x 2\t10 x 20\trs7 x rs8\t1E-9\n\t\tDRB1*03:01\t1E-9\n7\t2000\trs3\t1E-9\n",
}


def write(folder, name, text):
    (folder / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return folder / name


@pytest.mark.parametrize("rows_at_a_time", [2, 100])
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_variants(tmp_path, monkeypatch, name, rows_at_a_time):
    monkeypatch.setattr(chunks, "_CHUNK_ROWS", rows_at_a_time)
    variants = bcn.io.read_variants(write(tmp_path, name, FILES[name]))
    assert variants[["variant", "chrom", "pos"]].to_numpy().tolist() == [["rs1", "6", 1000], ["rs3", "7", 2000]]
    assert variants.attrs["n_rows"] - variants.attrs["n_above_max_p"] - variants.attrs["n_without_position"] == 2


def test_rows_without_one_position_are_counted(tmp_path, caplog):
    variants = bcn.io.read_variants(write(tmp_path, "a.tsv", FILES["catalog.tsv"]))
    assert variants.attrs["n_without_position"] == 3
    assert "Left out 3 of 5" in caplog.text


def test_threshold_is_applied_once(tmp_path):
    loose = bcn.io.read_variants(write(tmp_path, "a.txt", FILES["plink.assoc"]), max_p=0.5)
    assert bcn.io.read_variants(loose)["variant"].tolist() == ["rs1", "rs2", "rs3"]
    assert bcn.io.read_variants(loose, max_p=1e-8)["variant"].tolist() == ["rs1"]
    assert bcn.io.read_variants(loose, max_p=1e-30).empty


def test_posterior_probabilities_are_kept_whatever_the_p_value(tmp_path):
    table = pd.DataFrame({"variant": ["chr6:10:A:G", "7_20_C_T_b38"], "p": [1e-3, 1e-9], "SNP.PP": [0.2, 0.7]})
    variants = bcn.io.read_variants(table)
    assert variants[["chrom", "pos", "pip"]].to_numpy().tolist() == [["chr6", 10, 0.2], ["7", 20, 0.7]]
    vcf = VCF.format("##INFO=<ID=PIP,Number=1>\n", "") + "6\t10\t.\tA\tG\t.\t.\tXPIP=1;PIP=0.25\n"
    assert bcn.io.read_variants(write(tmp_path, "a.vcf", vcf)).to_numpy().tolist() == [["6:10", "6", 10, 0.25]]


def test_data_frames_with_gaps_and_an_index_of_names():
    table = pd.DataFrame({"chrom": [6, None], "pos": [10, None]}, index=pd.Index(["rs1", "rs2"], name="rsid"))
    assert bcn.io.read_variants(table).to_numpy().tolist() == [["rs1", "6", 10]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SNP\tP\nrs1\t1e-9\n", "have no positions"),
        ("SNP\tCHR\nrs1\t1\n", "no column 'pos'"),
        ("SNP\tCHR\tBP\n", "no rows"),
        ("SNP\tCHR\tBP\nrs1\t1\t1.23E+08\n", "line 2.*exact position"),
        ("SNP\tCHR\tBP\tP\nrs1\t1\t5\t12.5\n", "line 2.*logarithms"),
        ("chr1\t100\t900\n", "single position"),
    ],
)
def test_bad_tables_name_the_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        bcn.io.read_variants(write(tmp_path, "a.tsv", text))


def test_real_catalog_export(real_data):
    path = real_data / "gwas_catalog_sle_platelet.tsv.gz"
    variants = bcn.io.read_variants(path)
    assert (len(variants), variants.attrs["n_without_position"]) == (1_726, 61)
    assert variants.iloc[0, :4].tolist() == ["rs9888739", "16", 31301932, "Systemic lupus erythematosus"]
    assert variants["p"][0] == pytest.approx(2e-23, rel=1e-9, abs=0)
    from_frame = bcn.io.read_variants(pd.read_csv(path, sep="\t"))
    pd.testing.assert_frame_equal(from_frame, variants)
    with pytest.raises(ValueError, match=r"GRCh38.*chain starts at GRCh37"):
        bcn.io.read_variants(path, chain=real_data / "hg19ToHg38.over.chain.gz")
    lifted = bcn.io.read_variants(path, chain=real_data / "hg38ToHg19.over.chain.gz")
    assert lifted.iloc[0, :3].tolist() == ["rs9888739", "16", 31313253]


def test_rs_row_names_do_not_shift_the_columns(tmp_path):
    path = tmp_path / "hits.txt"
    path.write_text('"CHR" "BP" "SNP"\n"1" 6 32600000 "rs1"\n"2" 7 1200 "rs2"\n')
    assert bcn.io.read_variants(path).to_numpy().tolist() == [["rs1", "6", 32_600_000], ["rs2", "7", 1_200]]
