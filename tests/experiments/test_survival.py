"""What can befall a long run. Each case must end in the right scores, or in an error that names its cause."""

import errno
import itertools
import random
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

import processes
from replicate import ReplicateError
from replicate.cli import main
from replicate.datasets import read_dataset
from replicate.experiments import planning
from replicate.experiments.cluster import Cluster
from replicate.experiments.estimates import estimate
from replicate.experiments.features import Pooled
from replicate.experiments.opening import checked
from replicate.experiments.records import load_record
from replicate.experiments.runner import run
from replicate.experiments.settings import make_experiment
from replicate.features.pyramid import crop
from replicate.features.sizes import View
from replicate.parallel import each


@pytest.fixture
def dataset(data):
    return read_dataset("stanford40", data)


@pytest.fixture
def experiment(dataset):
    return make_experiment(dataset, "quick", ["fc", "relative"], scales=(1, 2), layer="layer3", fc_view={"side": 32})


@pytest.fixture
def expected(experiment, dataset):
    """From the shared cache, so it must come before `empty_cache`."""
    return run(experiment, dataset).arrays


def test_a_run_killed_at_random_moments_resumes_to_the_same_scores(expected, data, tmp_path, monkeypatch, passes):
    out, cache, log = tmp_path / "out", tmp_path / "cache", tmp_path / "log"
    options = ["run", "stanford40", "--data", str(data), "--out", str(out), "--profile", "quick"]
    options += ["--methods", "fc,relative", "--scales", "1,2", "--layer", "layer3", "--set", "fc_view.side=32"]
    moments = random.Random(0)
    for stop in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        process = processes.start(processes.stopped_command, log, options, cache, stop, moments.randint(8, 18))
        process.join()
        assert process.exitcode == (130 if stop == signal.SIGINT else -stop) and "Traceback" not in log.read_text()
        assert not (out / "run.json").exists()
    monkeypatch.setenv("REPLICATE_CACHE", str(cache))
    passes.clear()
    assert main(options) == 0 and 0 < len(passes) < 15
    np.testing.assert_equal(load_record(out).arrays, expected)


def test_an_interruption_reaches_the_network_in_the_middle_of_a_sample(resnet18):
    threads, started, finished = threading.active_count(), threading.Event(), []
    children = set(psutil.Process().children())  # an earlier test may have left some

    def work(item):
        if not item:
            started.wait()
            raise KeyboardInterrupt
        started.set()
        finished.extend([resnet18.descriptors(crop(Image.new("RGB", (64, 64))), [1]) for _ in range(1000)])

    with pytest.raises(KeyboardInterrupt):
        list(each(work, range(4), "", workers=2))
    assert not finished and threading.active_count() <= threads + 1  # tqdm keeps one
    assert set(psutil.Process().children()) <= children


@pytest.mark.parametrize("room", [0, 30])
def test_a_disk_that_fills_gives_a_clear_error_and_then_resumes(expected, experiment, dataset, empty_cache, room):
    opened, written = Path.open, []

    def filling(path, mode="r", *arguments, **options):
        file = opened(path, mode, *arguments, **options)
        if mode == "wb" and (written.append(path) or len(written) > room):
            with file:
                file.write(b"cut short")
            raise OSError(errno.ENOSPC, "No space left on device")
        return file

    with pytest.MonkeyPatch.context() as patch, pytest.raises(ReplicateError, match=r"No space left.*REPLICATE_CACHE"):
        patch.setattr(Path, "open", filling)
        run(experiment, dataset)
    assert not list(empty_cache.rglob(".*"))
    np.testing.assert_equal(run(experiment, dataset).arrays, expected)


def test_two_runs_share_one_cache(expected, experiment, dataset, empty_cache):
    with ThreadPoolExecutor(2) as pool:
        for record in list(pool.map(run, [experiment] * 2, [dataset] * 2)):
            np.testing.assert_equal(record.arrays, expected)


def test_an_image_replaced_during_a_run_is_not_cached_under_its_old_name(experiment, dataset):
    with checked(experiment, dataset) as (_, store):
        Image.new("RGB", (80, 64)).save(store.regions[0].image)
        with pytest.raises(ReplicateError, match="has changed since"):
            store.renew({0: [Pooled(View())]})


def test_the_plan_has_the_disk_right_and_knows_what_is_cached(experiment, dataset, empty_cache, monkeypatch, passes):
    usage = shutil.disk_usage(".")._replace(free=10**6)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ReplicateError, match=r"needs \d MB more.*has 1 MB free"):
        patch.setattr(shutil, "disk_usage", lambda _: usage)
        run(experiment, dataset)
    assert not passes
    with checked(experiment, dataset) as (used, store):
        needs = estimate(used, store)
        assert not list(empty_cache.glob("*/*"))
        monkeypatch.setattr(planning, "DISK_BLOCK", 0)
        run(experiment, dataset)
        assert not any(map(store.missing, planning.plan_run(used, store).passes))
    assert needs.disk == pytest.approx(sum(path.stat().st_size for path in empty_cache.glob("*/??/*")), rel=0.1)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    run(experiment, dataset)


@pytest.fixture
def cluster(tmp_path, resnet18):
    """A real scheduler on loopback, and two worker processes that nothing restarts."""
    from distributed import LocalCluster

    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None, silence_logs=50) as local:
        logs = (tmp_path / "first.log", tmp_path / "second.log")
        workers = [processes.start(processes.dask_worker, log, local.scheduler_address, tmp_path) for log in logs]
        try:
            local.wait_for_workers(2, timeout=120)
            yield local, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.join()


def test_a_cluster_gives_the_same_scores_even_when_a_worker_is_killed(
    expected, experiment, dataset, cluster, monkeypatch, tmp_path, passes
):
    local, workers = cluster
    monkeypatch.setenv("REPLICATE_CACHE", str(tmp_path / "whole"))
    record = run(experiment, dataset, scheduler=local.scheduler_address)
    np.testing.assert_equal(record.arrays, expected)
    assert record.run.hardware["cluster_threads"] == 2

    monkeypatch.setenv("REPLICATE_CACHE", str(tmp_path / "killed"))
    tasks, run_task = itertools.count(1), Cluster.run

    def killing(*arguments):
        if next(tasks) == 12:  # past the nine that draw descriptors, and while others are under way
            workers[0].kill()
        return run_task(*arguments)

    monkeypatch.setattr(Cluster, "run", killing)
    record = run(experiment, dataset, scheduler=local.scheduler_address)
    np.testing.assert_equal(record.arrays, expected)
    assert record.run.hardware["cluster_threads"] == 1 and not passes

    with pytest.raises(ReplicateError, match="no precision 'float16'"):
        run(experiment, dataset, precision="float16", scheduler=local.scheduler_address)
    monkeypatch.setattr("replicate.experiments.cluster.source_digest", lambda: "another")
    with pytest.raises(ReplicateError, match="another version"):
        run(experiment, dataset, scheduler=local.scheduler_address)
