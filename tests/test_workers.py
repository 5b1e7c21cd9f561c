"""Work that is shared among processes gives the results of one process."""

import os
import signal
import sys
import threading
import time
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import plant3d
from plant3d import InputError, pipelines
from plant3d.workers import share_out, workers


@pytest.fixture(scope="module")
def scans(tmp_path_factory, maize):
    folder = tmp_path_factory.mktemp("scans")
    for seed in range(8):
        plant3d.write(maize(0.4, seed), folder / f"{seed}.laz")
    (folder / "4_broken.laz").write_bytes(b"not a cloud")
    return folder


@pytest.fixture(scope="module")
def alone(scans, tmp_path_factory):
    return pipelines.traits(scans, tmp_path_factory.mktemp("alone"), jobs=1, device="cpu")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    from distributed import LocalCluster

    scratch = str(tmp_path_factory.mktemp("dask"))
    settings = {"threads_per_worker": 1, "dashboard_address": None, "memory_limit": 0}
    with LocalCluster(n_workers=2, local_directory=scratch, **settings) as started:
        yield started


def assert_same_plants(shared, alone):
    pd.testing.assert_frame_equal(shared.plants, alone.plants, check_exact=True)
    pd.testing.assert_frame_equal(shared.leaves, alone.leaves, check_exact=True)
    assert shared.failures == alone.failures
    assert len(alone.plants) == 8 and len(alone.failures) == 1
    for cloud in alone.report.parent.rglob("*.laz"):
        other = shared.report.parent / cloud.relative_to(alone.report.parent)
        assert np.array_equal(plant3d.read(cloud).xyz, plant3d.read(other).xyz)
    assert not list(shared.report.parent.rglob("*.pickle"))


def test_two_processes_measure_plants_as_one_does(scans, alone, tmp_path):
    assert_same_plants(pipelines.traits(scans, tmp_path, jobs=2, device="cpu"), alone)


def test_a_cluster_that_loses_a_worker_midway_measures_plants_as_one_process_does(
    scans, alone, cluster, tmp_path
):
    killed = []

    def kill_a_busy_worker():
        deadline = time.monotonic() + 300
        while not killed and time.monotonic() < deadline:
            busy = [worker for worker in list(cluster.scheduler.workers.values()) if worker.processing]
            if busy and any(tmp_path.rglob("*.laz")):
                killed.append(busy[0].address)
                os.kill(busy[0].pid, signal.SIGTERM if sys.platform == "win32" else signal.SIGKILL)
            time.sleep(0.01)

    threading.Thread(target=kill_a_busy_worker, daemon=True).start()
    shared = pipelines.traits(scans, tmp_path / "out", scheduler=cluster.scheduler_address, device="cpu")
    assert killed and killed[0] not in cluster.scheduler.workers
    assert_same_plants(shared, alone)


def test_a_cluster_measures_fields_orchards_and_photos_as_one_process_does(
    cluster, orchard_survey, leaf_folder, tmp_path
):
    plot = pipelines.simulate("corn", tmp_path / "plot", plants=3, field=True)
    for job, source, table in [
        (pipelines.corn, plot / "scans", "plants"),
        (pipelines.orchard, orchard_survey / "sim_cloud.laz", "trees"),
        (pipelines.wheat, sorted(leaf_folder.glob("train/*.jpg"))[:3], "photos"),
    ]:
        one = job(source, tmp_path / table / "one", jobs=1, device="cpu")
        many = job(source, tmp_path / table / "many", scheduler=cluster.scheduler_address, device="cpu")
        assert len(getattr(one, table)) >= 3
        pd.testing.assert_frame_equal(getattr(many, table), getattr(one, table))


def test_pieces_come_back_in_order_and_are_made_only_as_they_are_needed():
    made = []
    pieces = ((made.append(number) or number, 2) for number in range(1000))
    with closing(share_out(pow, pieces, 1000, None, 0)) as squares:
        assert [next(squares) for _ in range(5)] == [0, 1, 4, 9, 16]
    assert len(made) < 50


@pytest.mark.parametrize(("jobs", "scheduler"), [(0, None), (2, "tcp://127.0.0.1:1")])
def test_workers_that_make_no_sense_are_refused(jobs, scheduler):
    with pytest.raises(InputError, match="--jobs of at least 1"), workers(jobs, scheduler):
        pass
