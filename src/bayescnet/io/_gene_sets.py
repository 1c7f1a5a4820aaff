import csv
import re

from .._files.tables import FilePath, reading_text


def read_gmt(path: FilePath) -> dict[str, list[str]]:
    """Read gene sets from a GMT file, as MSigDB, Reactome and Enrichr offer them.

    Parameters
    ----------
    path
        A set on each line: its name, a description and its genes, separated by tabs. It may be gzipped.

    Returns
    -------
    Each set's genes, by its name. Different sets of one name are told apart by their description.

    Examples
    --------
    >>> import bayescnet as bcn
    >>> path = getfixture("tmp_path") / "sets.gmt"
    >>> _ = path.write_text("B cell receptor\\tan example\\tCD79A\\tCD79B\\n")
    >>> bcn.io.read_gmt(path)
    {'B cell receptor': ['CD79A', 'CD79B']}
    """
    gene_sets: dict[str, list[str]] = {}
    with reading_text(path) as stream:
        for number, line in enumerate(stream, 1):
            fields = [field.strip() for field in next(csv.reader([line.rstrip("\n")], delimiter="\t"), [])]
            if not any(fields) or line.startswith("#"):
                continue
            if len(fields) == 1 and gene_sets:
                raise ValueError(f"Line {number} of {path} has no tabs: {line[:60]!r}. Separate its fields by tabs.")
            # Enrichr follows a gene with a comma and a weight.
            genes = list(dict.fromkeys(re.sub(r",-?[\d.]+$", "", gene) for gene in fields[2:] if gene))
            if genes:
                names = (fields[0], f"{fields[0]} ({fields[1]})", f"{fields[0]} (line {number})")
                gene_sets[next(name for name in names if gene_sets.get(name, genes) == genes)] = genes
    if not gene_sets:
        raise ValueError(f"{path} has no gene set. Each line needs a name, a description and genes, separated by tabs.")
    return gene_sets
