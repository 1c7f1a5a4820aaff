"""The link table as TSV, CSV, BEDPE and UCSC interact text."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from .._checks import examples
from .._genome.chromosomes import ucsc_name
from .text_rows import coded_texts, escaped, formatted_rows

_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?![\d.]*$))")
_TRACK = 'track type=interact name="{0}" description="{0} links" interactDirectional=true useScore=on visibility=full\n'


def _inert(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def _quoted(separator: str, text: str) -> str:
    text = _inert(text)
    return '"' + text.replace('"', '""') + '"' if re.search(rf'[{separator}\r\n"]', text) else text


def _one_line(text: str) -> str:
    """The BED family has no quoting."""
    return re.sub(r"[^\S ]", " ", _inert(text)).replace('"', "'") or "."


def _one_word(text: str) -> str:
    """The browser splits a line at any white space."""
    return _one_line(text).replace(" ", "_")


def _per_name(names: pd.Series, table: pd.DataFrame, describe: Callable[..., str]) -> pd.Categorical:
    """Fields that depend on the gene or the peak alone, formatted once for each."""
    rows = table.loc[names.cat.categories].itertuples()
    return coded_texts(names.cat.codes.to_numpy(), [describe(row) for row in rows])


def _tabs(n_columns: int) -> str:
    return "\t".join(["{}"] * n_columns)


def delimited(
    separator: str, links: pd.DataFrame, genes: pd.DataFrame, peaks: pd.DataFrame, name: str
) -> Iterator[str]:
    quoted, join = partial(_quoted, separator), separator.join
    yield join([*links.columns, "chrom", "start", "end", "tss", "strand"]) + "\n"
    columns = [
        *(escaped(links[column], quoted, "") for column in links),
        _per_name(links["peak"], peaks, lambda peak: join([quoted(peak.chrom), str(peak.start), str(peak.end)])),
        _per_name(links["gene"], genes, lambda gene: join([str(int(gene.tss)), str(gene.strand)])),
    ]
    yield from formatted_rows(join(["{}"] * len(columns)), columns)


def bedpe(links: pd.DataFrame, genes: pd.DataFrame, peaks: pd.DataFrame, name: str) -> Iterator[str]:
    """End 1 is the peak and end 2 the TSS, both on the chromosome as the peaks spell it."""
    extra = links.columns.drop(["gene", "score"])
    standard = ["#chrom1", "start1", "end1", "chrom2", "start2", "end2", "name", "score", "strand1", "strand2"]
    yield "\t".join([*standard, *extra]) + "\n"
    columns = [
        _per_name(links["peak"], peaks, lambda p: f"{_one_word(p.chrom)}\t{p.start}\t{p.end}\t{_one_word(p.chrom)}"),
        _per_name(links["gene"], genes, lambda g: f"{int(g.tss)}\t{int(g.tss) + 1}\t{_one_line(g.Index)}"),
        links["score"].to_numpy(),
        _per_name(links["gene"], genes, lambda gene: f".\t{gene.strand}"),
        *(escaped(links[column], _one_line) for column in extra),
    ]
    yield from formatted_rows(_tabs(len(columns)), columns)


def interact(links: pd.DataFrame, genes: pd.DataFrame, peaks: pd.DataFrame, name: str) -> Iterator[str]:
    """BED5+13 from the peak to the TSS, sorted by position as ``bedToBigBed`` needs."""
    yield _TRACK.format(name)

    def numbers(names: pd.Series, column: pd.Series) -> np.ndarray:
        return column.loc[names.cat.categories].to_numpy(np.int64)[names.cat.codes]

    tss = numbers(links["gene"], genes["tss"])
    start = np.minimum(numbers(links["peak"], peaks["start"]), tss)
    end = np.maximum(numbers(links["peak"], peaks["end"]), tss + 1)
    spelling = {chrom: _one_word(ucsc_name(chrom)) for chrom in peaks["chrom"].unique()}
    chrom = _per_name(links["peak"], peaks, lambda peak: spelling[peak.chrom])
    group = [escaped(links[column], _one_word) for column in ("cell_type", "condition") if column in links]
    columns = [
        *(chrom, start, end, escaped(links["gene"], _one_word), _shades(links), links["score"].to_numpy(), *group),
        _per_name(
            links["peak"],
            peaks,
            lambda p: f"{spelling[p.chrom]}\t{p.start}\t{p.end}\t{_one_word(p.Index)}\t.\t{spelling[p.chrom]}",
        ),
        _per_name(links["gene"], genes, lambda g: f"{int(g.tss)}\t{int(g.tss) + 1}\t{_one_word(g.Index)}\t{g.strand}"),
    ]
    template = f"{_tabs(6)}\t{'/'.join(['{}'] * len(group))}\t0\t{_tabs(2)}"
    rank = chrom.categories.argsort().argsort()[chrom.codes]
    yield from formatted_rows(template, columns, np.argsort(rank << 40 | start, kind="stable"))


def _shades(links: pd.DataFrame) -> np.ndarray:
    """The browser's 0 to 1000: the probability, or else the score relative to the largest."""
    strength = links["prob"].to_numpy()
    if np.isnan(strength).all():
        score = links["score"].to_numpy()
        strength = score / (score[np.isfinite(score)].max(initial=0) or 1)
    return np.rint(1000 * np.nan_to_num(strength.clip(0, 1))).astype(np.int16)


FORMATS: dict[str, Callable[..., Iterator[str]]] = {
    "tsv": partial(delimited, "\t"),
    "csv": partial(delimited, ","),
    "bedpe": bedpe,
    "interact": interact,
}
_ENDINGS = {
    ".tsv": "tsv",
    ".txt": "tsv",
    ".csv": "csv",
    ".bedpe": "bedpe",
    ".interact": "interact",
    ".interact.bed": "interact",
}


def format_of(path: Path) -> str:
    for ending, kind in _ENDINGS.items():
        if path.name.lower().removesuffix(".gz").endswith(ending):
            return kind
    raise ValueError(f"The name {path.name!r} tells no format. End it in one of {examples(_ENDINGS)}.")
