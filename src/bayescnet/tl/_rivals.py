"""From a user's object to each other method's arrays, and its scores as pairs by groups."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from .._data.assay import Assay
from .._data.dataset import Dataset
from .._data.embedding import cell_embedding
from .._files.tables import FilePath
from .._genome.chromosomes import shared_codes
from .._genome.intervals import genomic_order, overlaps
from .._genome.sequence import gc_content
from .._genome.windows import Windows, promoters
from .._links import coaccessibility
from .._links.loci import Loci, Rows
from .._links.metacells import Metacells, indicator, membership_matrix, overlapping_metacells
from .._links.rivals import archr, cicero, directnet, scarlink, signac, snapatac
from .._links.rivals.cells import PER_CELL_TOTAL, Cells
from .._links.runner import Method, Runner
from .._links.summed_rows import Finish

_ARCHR_GROUPS = 500


@dataclass(frozen=True)
class Job:
    """What a method may draw on."""

    dataset: Dataset
    runner: Runner
    cell_group: np.ndarray
    windows: Windows
    window: int
    stored: Metacells | None
    """Metacells to use instead of the method's own."""
    size: int | None
    use_rep: str | None
    genome: FilePath | None
    n_backgrounds: int
    rng: np.random.Generator

    @property
    def n_groups(self) -> int:
        return int(self.cell_group.max()) + 1

    def run(self, method: Method, loci: Loci) -> np.ndarray:
        return self.runner.fit_pairs(method, loci, "Linking")["score"]

    def members(self) -> list[np.ndarray]:
        """Each group's cells in a random order that does not depend on their order in the object."""
        cells = self.rng.permutation(self.dataset.cells_by_name(self.cell_group >= 0))
        return [cells[self.cell_group[cells] == group] for group in range(self.n_groups)]

    def single_cells(self, members: list[np.ndarray], *, binary: bool = False) -> tuple[Cells, Loci]:
        rna, atac, cells = self.dataset.expression, self.dataset.accessibility, np.concatenate(members)
        loci = Loci.load(
            self.windows, partial(rna.feature_rows, cells=cells), partial(atac.feature_rows, cells=cells, binary=binary)
        )
        return Cells(np.cumsum([0, *map(len, members)]), PER_CELL_TOTAL / rna.depth[cells]), loci

    def metacells(self, size: int, max_overlap: float, limit: int | None = None) -> Iterator[sparse.csr_array]:
        """For one group after another, all cells by its metacells."""
        if self.stored is not None:
            for group in range(self.n_groups):
                own = self.stored.membership.T @ (self.cell_group == group)
                yield self.stored.membership[:, np.flatnonzero(own)]
            return
        points = cell_embedding(self.dataset, self.use_rep, self.rng)
        for cells in self.members():
            parts = overlapping_metacells(points[cells], self.size or size, max_overlap, self.rng)
            yield membership_matrix([cells[part] for part in parts[:limit]], len(points))

    def log_sums(self, memberships: list[sparse.csr_array], finish: Finish = np.asarray) -> Loci:
        """``log2(1 + counts per 10,000)`` in one group's metacells after another's."""
        membership = sparse.hstack(memberships, format="csr")

        def rows(assay: Assay, features: np.ndarray) -> Rows:
            scale = (PER_CELL_TOTAL / (assay.depth @ membership)).astype(np.float32)

            def log_scaled(sums: np.ndarray) -> np.ndarray:
                scaled = np.multiply(sums, scale, order="C")
                scaled += 1
                return finish(np.log2(scaled, out=scaled))

            return assay.summed_rows(membership, features, log_scaled)

        return Loci.load(
            self.windows, partial(rows, self.dataset.expression), partial(rows, self.dataset.accessibility)
        )


def _bounds(memberships: list[sparse.csr_array]) -> np.ndarray:
    return np.cumsum([0, *(membership.shape[1] for membership in memberships)])


def _archr(job: Job) -> np.ndarray:
    # Sharing at most 80 of 100 cells is sharing fewer than 80.5.
    memberships = list(job.metacells(100, 0.805, _ARCHR_GROUPS))
    method = archr.Archr(_bounds(memberships))
    return job.run(method, job.log_sums(memberships, method.prepare))


def _directnet(job: Job) -> np.ndarray:
    memberships = list(job.metacells(50, 0.8))
    return job.run(directnet.DirectNet(_bounds(memberships)), job.log_sums(memberships))


def _cicero(job: Job) -> np.ndarray:
    dataset, atac = job.dataset, job.dataset.accessibility
    gene, promoter = overlaps(promoters(dataset.genes), dataset.peaks)
    if not np.isin(job.windows.genes, gene).any():
        raise ValueError("Cicero links peaks to a promoter peak, and no gene has one. Keep the peaks at the TSSs.")

    def scores(membership: sparse.csr_array) -> np.ndarray:
        if membership.shape[1] < coaccessibility.MIN_METACELLS:
            return np.full(len(job.windows), np.nan, np.float32)
        pairs = coaccessibility.coaccessibility(
            atac.group_sums(membership, binary=True),
            atac.depth @ membership,
            dataset.peaks,
            window=max(coaccessibility.WINDOW, 2 * int(job.window)),
            n_jobs=dataset.n_jobs,
            rng=job.rng,
        )
        return cicero.with_promoter(pairs, job.windows, gene, promoter)

    memberships = job.metacells(coaccessibility.METACELL_SIZE, coaccessibility.MAX_OVERLAP)
    return np.column_stack([scores(membership) for membership in memberships])


def _scarlink(job: Job) -> np.ndarray:
    members = job.members()
    cells, loci = job.single_cells(members)
    return job.run(scarlink.Scarlink(cells, job.dataset.accessibility.depth[np.concatenate(members)]), loci)


def _snapatac(job: Job) -> np.ndarray:
    cells, loci = job.single_cells(job.members(), binary=True)
    return job.run(snapatac.SnapAtac(cells), loci)


def _signac(job: Job) -> np.ndarray:
    members = job.members()
    background = _background(job, members) if job.n_backgrounds else None
    cells, loci = job.single_cells(members)
    return job.run(signac.Signac(cells, background), loci)


def _background(job: Job, members: list[np.ndarray]) -> signac.Background:
    peaks, atac = job.dataset.peaks, job.dataset.accessibility
    chromosome, placed = shared_codes(peaks["chrom"])[0], genomic_order(peaks)
    if len(placed) - np.bincount(chromosome[placed])[chromosome[job.windows.peak]].min() < signac.MIN_BACKGROUND:
        raise ValueError(
            f"Signac compares each peak with peaks of other chromosomes, and the data have fewer than "
            f"{signac.MIN_BACKGROUND} of those. Keep all peaks, or pass `n_backgrounds=0` for the plain correlation."
        )
    traits = [(peaks["end"] - peaks["start"]).to_numpy(float, na_value=np.nan)]
    if job.genome is not None:
        traits.append(gc_content(job.genome, peaks))
    return signac.Background.draw(
        job.n_backgrounds,
        atac.group_sums(indicator(job.cell_group, job.n_groups)),
        np.column_stack(traits),
        chromosome,
        job.rng.permutation(placed),
        lambda group, pool: atac.by_feature(pool, members[group]),
    )


def _distance(job: Job) -> np.ndarray:
    nearness = (1 / (1 + np.abs(job.windows.distance))).astype(np.float32)
    return np.repeat(nearness[:, None], job.n_groups, axis=1)


METHODS: dict[str, Callable[[Job], np.ndarray]] = {
    "archr": _archr,
    "cicero": _cicero,
    "directnet": _directnet,
    "scarlink": _scarlink,
    "snapatac": _snapatac,
    "signac": _signac,
    "distance": _distance,
}
ON_METACELLS = ("archr", "cicero", "directnet")
