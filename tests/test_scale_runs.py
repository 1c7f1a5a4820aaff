"""Runs on Dask workers, and runs that are stopped and resumed."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import CancelledError
from contextlib import nullcontext, suppress

import numpy as np
import pandas as pd
import pytest
from distributed import Client, Event, LocalCluster, WorkerPlugin

import bayescnet as bcn
from bayescnet._links import runner
from bayescnet._links.adaptive.model import AdaptiveModel
from bayescnet._links.checkpoint import Checkpoint
from bayescnet._links.cluster import on_workers

CALLS = {
    "adaptive": lambda data, tree, **how: bcn.tl.bayescnet(data, tree, key_added="links", **how),
    "published": lambda data, tree, **how: bcn.tl.bayescnet(data, tree, model="published", key_added="links", **how),
    "scpoem": lambda data, _, **how: bcn.tl.scpoem(
        data, cell_type="B", networks=["lasso"], n_dims=4, n_epochs=1, key_added="links", **how
    ),
    "archr": lambda data, _, **how: bcn.tl.link_peaks(data, "archr", size=10, pooled=True, key_added="links", **how),
    "archr by type": lambda data, _, **how: bcn.tl.link_peaks(data, "archr", size=10, key_added="links", **how),
    "directnet": lambda data, _, **how: bcn.tl.link_peaks(
        data, "directnet", pooled=True, size=200, genes=["GENE3", "GENE9"], key_added="links", **how
    ),
    "scarlink": lambda data, _, **how: bcn.tl.link_peaks(data, "scarlink", key_added="links", **how),
    "signac": lambda data, _, **how: bcn.tl.link_peaks(data, "signac", n_backgrounds=0, key_added="links", **how),
    "snapatac": lambda data, _, **how: bcn.tl.link_peaks(data, "snapatac", key_added="links", **how),
}


def links(call, data, tree, **how):
    CALLS[call](data, tree, **how)
    return bcn.get.links(data, "links")


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected, rtol=1e-6, atol=1e-9)


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with LocalCluster(**options, silence_logs=50) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def no_fitting_here(monkeypatch):
    """Call it, and any batch that this process then fits is an error."""
    refusing = nullcontext(lambda _: pytest.fail("A batch was fitted here."))
    return lambda: monkeypatch.setattr(runner, "on_threads", lambda *_: refusing)


@pytest.mark.parametrize("call", CALLS)
def test_workers_and_checkpoints_give_the_same_links(call, mdata, tree, client, tmp_path, no_fitting_here):
    expected = links(call, mdata, tree)
    no_fitting_here()
    assert_same(links(call, mdata, tree, client=client, checkpoint=tmp_path), expected)
    assert_same(links(call, mdata, tree, checkpoint=tmp_path), expected)
    left = client.run(lambda dask_worker: [name for name in dask_worker.plugins if "bayescnet" in name])
    assert not any(left.values())


def test_signacs_backgrounds_on_workers(client, tmp_path, no_fitting_here):
    data = bcn.datasets.simulate_multiome(300, 130, n_peaks=400)  # two chromosomes
    bcn.tl.link_peaks(data, "signac", n_backgrounds=20, key_added="here")
    no_fitting_here()
    for how in ({"client": client}, {}):
        bcn.tl.link_peaks(data, "signac", n_backgrounds=20, checkpoint=tmp_path, **how)
        assert_same(bcn.get.links(data, "signac"), bcn.get.links(data, "here"))


def test_genes_in_any_order_are_batched_with_their_neighbours(mdata, tree, client, monkeypatch):
    def peaks_sent(data):
        sent.clear()
        CALLS["published"](data, tree, client=client)
        return sum(len(region.peaks) for region in sent)

    sent, submit = [], client.submit
    monkeypatch.setattr(client, "submit", lambda *args, **kwargs: sent.append(args[2]) or submit(*args, **kwargs))
    shuffled = mdata.copy()
    shuffled.mod["rna"] = mdata["rna"][:, np.random.default_rng(0).permutation(mdata["rna"].n_vars)].copy()
    assert peaks_sent(shuffled) <= 1.05 * peaks_sent(mdata)
    found, expected = (
        bcn.get.links(data, "links").astype({"gene": str}).sort_values(["cell_type", "gene", "peak"], ignore_index=True)
        for data in (shuffled, mdata)
    )
    assert_same(found, expected)


def test_decoys_on_workers(mdata, tree, client, no_fitting_here):
    bcn.tl.bayescnet(mdata, tree)
    expected = bcn.tl.decoy_check(mdata, n_decoys=2)
    no_fitting_here()
    assert_same(bcn.tl.decoy_check(mdata, n_decoys=2, client=client), expected)


def test_a_task_carries_only_its_region(mdata, tree, client, monkeypatch):
    sent, submit = [], client.submit
    monkeypatch.setattr(client, "submit", lambda *args, **kwargs: sent.append(args[1:]) or submit(*args, **kwargs))
    bcn.tl.bayescnet(mdata, tree, client=client)
    assert len(sent) > 8
    for name, region in sent:
        assert isinstance(name, str)
        assert region.expression.shape[0] == len(region.windows.genes) <= 4
        assert region.accessibility.shape[0] == len(np.unique(region.windows.peak))


def test_a_worker_is_killed_part_way(mdata, tree, client, tmp_path):
    class DiesOnce(WorkerPlugin):
        marker, n_started = tmp_path / "died", 0

        def transition(self, key, start, finish, **_):
            self.n_started += finish == "executing"
            if self.n_started == 2 and not self.marker.exists():
                self.marker.touch()
                os._exit(1)

    client.register_plugin(DiesOnce(), name="dies")
    try:
        assert_same(links("adaptive", mdata, tree, client=client), links("adaptive", mdata, tree))
    finally:
        client.wait_for_workers(2)
        client.unregister_worker_plugin("dies")
    assert (tmp_path / "died").exists()


def test_a_closing_worker_hands_its_batch_back(client, tmp_path):
    def work(item, stop):
        if not (tmp_path / "closed").exists():
            (tmp_path / "closed").touch()
            raise CancelledError
        return item + 1

    with on_workers(client, work) as start:
        assert start(1).result(timeout=60) == 2


def test_ctrl_c_stops_the_workers(client):
    def work(item, stop):
        Event("started").set()
        if stop.wait(60):
            Event("stopped").set()

    with suppress(KeyboardInterrupt), on_workers(client, work) as start:
        future = start(1)
        Event("started", client).wait(60)
        raise KeyboardInterrupt
    assert Event("stopped", client).wait(60)
    assert future.cancelled()


def test_a_cluster_is_not_a_client(mdata, client):
    with pytest.raises(TypeError, match=r"Pass `Client\(cluster\)`"):
        bcn.tl.bayescnet(mdata, client=client.cluster)


KILLED_RUN = """
import os, sys
import bayescnet as bcn
from bayescnet._links import checkpoint

save = checkpoint.Checkpoint.save

def save_then_die(self, batch, *rest):
    save(self, batch, *rest)
    if (self.stage, batch) == (3, 2):
        os._exit(9)

checkpoint.Checkpoint.save = save_then_die
data = bcn.datasets.simulate_multiome(n_cells=1_500, n_genes=30)
bcn.pp.metacells(data, "cell_type")
bcn.tl.bayescnet(data, data.uns["truth"]["hierarchy"], checkpoint=sys.argv[1], n_jobs=1)
"""


def test_a_killed_run_resumes_where_it_stopped(mdata, tree, tmp_path, monkeypatch):
    expected = links("adaptive", mdata, tree)
    assert subprocess.run([sys.executable, "-c", KILLED_RUN, tmp_path], check=False).returncode == 9
    fitted, run_batch = [], runner._run_batch
    monkeypatch.setattr(runner, "_run_batch", lambda *args: fitted.extend(args[2].windows.genes) or run_batch(*args))
    assert_same(links("adaptive", mdata, tree, checkpoint=tmp_path, n_jobs=2), expected)
    assert len(fitted) == expected["gene"].nunique() - 3 * 4


def test_damaged_files_are_computed_again(mdata, tree, tmp_path):
    expected = links("published", mdata, tree, checkpoint=tmp_path)
    for name, size in (("batch1", 300), ("batch2", 0), ("method", 10)):
        os.truncate(tmp_path / f"bayescnet-pass1-{name}.npz", size)
        assert_same(links("published", mdata, tree, checkpoint=tmp_path), expected)


def one_more_count(data):
    data["rna"].X.data[11] += 1


def other_metacells(data):
    bcn.pp.metacells(data, "cell_type", size=40)


def one_deeper_cell(data):
    data["rna"].obs["total_counts"] += 500 * (np.arange(data.n_obs) == 7)


@pytest.mark.parametrize("call", ["adaptive", "published"])
@pytest.mark.parametrize(
    "change", [one_more_count, other_metacells, one_deeper_cell, {"window": 100_000}, {"decay": 2}, {"genes": "GENE3"}]
)
def test_batches_of_another_run_are_refused(call, change, mdata, tree, tmp_path):
    CALLS[call](mdata.copy(), tree, checkpoint=tmp_path)
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    options = change(mdata) or {} if callable(change) else change
    with pytest.raises(ValueError, match=r"comes from a run with other .* Name another folder"):
        CALLS[call](mdata, tree, checkpoint=tmp_path, **options)
    assert "links" not in mdata.uns
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files


def test_rounding_does_not_prevent_resuming_but_one_value_in_a_million_does(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(size=1_000_000)
    Checkpoint.open(tmp_path, 1, [values])
    Checkpoint.open(tmp_path, 1, [values.astype(np.float32).astype(float)])
    values[5] += 0.1
    with pytest.raises(ValueError, match="other data"):
        Checkpoint.open(tmp_path, 1, [values])


def test_a_file_is_no_checkpoint(mdata, tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(NotADirectoryError, match="must name a folder"):
        bcn.tl.bayescnet(mdata, checkpoint=tmp_path / "notes")


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_stops_within_a_gene_and_changes_nothing(mdata, tree, monkeypatch):
    stops, fitted, run_batch, fit = [], [], runner._run_batch, AdaptiveModel.__call__

    def interrupted(self, locus):
        fitted.append(locus)
        if len(fitted) == 2:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            assert stops[-1].wait(30)
        return fit(self, locus)

    monkeypatch.setattr(runner, "_run_batch", lambda *args: stops.append(args[-1]) or run_batch(*args))
    monkeypatch.setattr(AdaptiveModel, "__call__", interrupted)
    keys, previous = set(mdata.uns), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            bcn.tl.bayescnet(mdata, tree, n_jobs=1, varp=True)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert len(fitted) == 2
    assert set(mdata.uns) == keys
    assert not mdata.varp
