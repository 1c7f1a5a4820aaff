"""Reading a GTF of GENCODE's size and writing millions of links, beside other ways to do the same.

The GTF is synthetic: 60,000 genes and 3 million lines of GENCODE's length. Slow peers read a tenth of it, or write a
tenth of the links, and their time is multiplied by ten. pyranges and gtfparse are timed if GTF_PEERS_PYTHON names
an interpreter that has them. An argument below 1 scales all sizes down.
"""

import gzip
import os
import subprocess
import sys
from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common import measure, show

import bayescnet as bcn
from bayescnet._data.links import write_links
from bayescnet._genome.windows import tss_windows
from bayescnet._links.table import VALUE_COLUMNS, Links, pair_table

SCALE = float(sys.argv[1]) if len(sys.argv) > 1 else 1
SUBSET = 10
TAGS = 'level 2; transcript_support_level "1"; hgnc_id "HGNC:14825"; tag "basic"; tag "Ensembl_canonical"; ' * 2
PEERS = {"pyranges": "read_gtf(path)", "gtfparse": "read_gtf(path, features={'gene'})"}


def write_gtf(path: Path, n_genes: int) -> Path:
    with gzip.open(path, "wt", compresslevel=1) as stream:
        for number in range(n_genes):
            start, strand = 10_000 + number // 22 * 15_000, "+-"[number % 2]
            gene = f'gene_id "ENSG{number:011}.5";'
            labels = f'gene_type "protein_coding"; gene_name "GENE{number}";'
            place = f"chr{number % 22 + 1}\tHAVANA\t{{}}\t{{}}\t{start + 9_000}\t.\t{strand}\t.\t{gene}"
            lines = [f"{place.format('gene', start)} {labels} level 2;\n"]
            for part in range(49):
                feature, transcript = "exon" if part % 12 else "transcript", f"ENST{number * 5 + part // 12:011}.1"
                lines.append(f'{place.format(feature, start + part)} transcript_id "{transcript}"; {labels} {TAGS}\n')
            stream.write("".join(lines))
    return path


def read_with_pandas(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, sep="\t", header=None, comment="#", usecols=[0, 2, 3, 4, 6, 8])
    genes = table[table[2] == "gene"]
    return genes.assign(gene=genes[8].str.extract('gene_name "([^"]+)"')[0])


def peer_seconds(module: str, path: Path) -> float:
    code = f"import sys, time, {module}; path = sys.argv[1]; t = time.perf_counter(); {module}.{PEERS[module]}; "
    command = [os.environ["GTF_PEERS_PYTHON"], "-c", code + "print(time.perf_counter() - t)", path]
    return float(subprocess.run(command, capture_output=True, check=True, text=True).stdout.split()[-1])


def compare(title: str, calls: dict, peers: dict[str, float]) -> None:
    """The first of ``calls`` is the one that the others are relative to."""
    rows = [{"what": name, **vars(measure(call))} for name, call in calls.items()]
    rows += [{"what": name, "seconds": seconds} for name, seconds in peers.items()]
    show(title, [row | {"ratio": row["seconds"] / rows[0]["seconds"]} for row in rows])


def reading(folder: Path) -> None:
    n_genes = int(60_000 * SCALE)
    full, part = write_gtf(folder / "full.gtf.gz", n_genes), write_gtf(folder / "part.gtf.gz", n_genes // SUBSET)

    def decompress() -> None:
        with gzip.open(full) as stream:
            deque(iter(lambda: stream.read(1 << 20), b""), maxlen=0)

    peers = {"pandas.read_csv (from a tenth)": SUBSET * measure(lambda: read_with_pandas(part)).seconds}
    if "GTF_PEERS_PYTHON" in os.environ:
        peers |= {
            "pyranges (from a tenth)": SUBSET * peer_seconds("pyranges", part),
            "gtfparse": peer_seconds("gtfparse", full),
        }
    calls = {"io.read_genes, first call": lambda: bcn.io.read_genes(full), "zlib alone": decompress}
    compare(f"A gzipped GTF of {n_genes * 50:,} lines", calls, peers)


def writing(folder: Path) -> None:
    mdata = bcn.datasets.simulate_multiome(50, int(4_000 * SCALE))
    genes, peaks = mdata["rna"].var, mdata["atac"].var
    pairs = pair_table(tss_windows(genes, peaks, 250_000), genes.index, peaks.index)
    groups = pd.DataFrame({"cell_type": pd.Categorical([f"type {number}" for number in range(18)])})
    rng = np.random.default_rng(0)
    values = {name: rng.random((len(pairs), len(groups)), np.float32) for name in VALUE_COLUMNS}
    write_links(
        mdata, "bayescnet", Links(pairs, groups, values, pd.DataFrame({"gene": genes.index}), {"method": "random"})
    )
    table = bcn.get.links(mdata)
    part = table[: len(table) // SUBSET].join(peaks, on="peak").join(genes[["tss", "strand"]], on="gene")
    with_pandas = measure(lambda: part.to_csv(folder / "peer.tsv", sep="\t", index=False)).seconds
    peers = {"DataFrame.to_csv (from a tenth)": SUBSET * with_pandas}
    calls = {
        f"io.write_links, {name}": lambda name=name: bcn.io.write_links(mdata, folder / f"links{name}")
        for name in (".tsv", ".bedpe", ".interact")
    }
    compare(f"{len(table):,} links", calls, peers)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        reading(Path(scratch))
        writing(Path(scratch))
