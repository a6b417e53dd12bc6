"""The number of threads follows the processors that may be used, and can be set."""

import os

import numpy as np
import pytest

import pagerecord as pr
from pagerecord import _core, _machine
from pagerecord.errors import ArgumentTypeError, UsageError


@pytest.fixture(autouse=True)
def _restored_threads(monkeypatch):
    monkeypatch.delenv("PAGERECORD_THREADS", raising=False)
    before = _core.threads()
    yield
    pr.set_threads(before)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """`machine(membership, files)` stands in for one with 64 processors and these control groups."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(_machine, "MEMBERSHIP", str(tmp_path / "membership"))
    monkeypatch.setattr(_machine, "MOUNT", str(tmp_path))

    def make(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")

    return make


def default():
    pr.set_threads(None)
    return _core.threads()


def test_the_count_can_be_set():
    for count in (1, np.int64(3), 1024):
        pr.set_threads(count)
        assert _core.threads() == count
    for count in (0, -1, 1025, 2.0, "2"):
        with pytest.raises((UsageError, ArgumentTypeError), match="count"):
            pr.set_threads(count)
    assert _core.threads() == 1024


def test_the_count_can_change_during_a_pass(tmp_path):
    pr.write(tmp_path / "t", {"n": np.arange(50_000)})
    seen = []
    for at, batch in enumerate(pr.open(tmp_path / "t").batch(100)):
        pr.set_threads([4, 1, 2][at // 7 % 3])
        seen += batch["n"].tolist()
    assert seen == list(range(50_000))


@pytest.mark.usefixtures("machine")
def test_the_default_is_capped_and_the_environment_overrides_it(monkeypatch):
    assert default() == 8
    monkeypatch.setenv("PAGERECORD_THREADS", " 12 ")
    assert default() == 12
    for setting in ("0", "1025", "many", "-1"):
        monkeypatch.setenv("PAGERECORD_THREADS", setting)
        with pytest.warns(RuntimeWarning, match="PAGERECORD_THREADS is ignored"):
            assert default() == 8


def version_1(quota):
    return {"cpu,cpuacct/a/cpu.cfs_quota_us": quota, "cpu,cpuacct/a/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("membership", "files", "cpus"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "1000 100000"}, 1),
        ("0::/", {"cpu.max": "9900000 100000"}, 64),
        ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "500000 100000"}, 2),
        ("0::/outside/the/container", {"cpu.max": "400000 100000"}, 4),
        ("0::/a", {"other/cpu.max": "100000 100000"}, 64),
        ("5:cpuset:/b\n4:cpu,cpuacct:/a\n0::/", version_1("300000"), 3),
        ("4:cpu,cpuacct:/a", version_1("-1"), 64),
        ("0::/", {"cpu.max": "100000 0"}, 64),
        ("nonsense", {"cpu.max": ""}, 64),
    ],
)
def test_quotas_of_control_groups(machine, membership, files, cpus):
    machine(membership, files)
    assert (_machine.usable_cpus(), default()) == (cpus, min(cpus, 8))


def test_memory_limits_of_control_groups(machine):
    uncached = _machine.usable_memory.__wrapped__
    installed = uncached()
    machine("0::/a", {"memory.max": "max", "a/memory.max": str(2**62)})
    assert uncached() == installed
    machine("0::/a", {"memory.max": "5000"})
    assert uncached() == 5000
    machine("3:memory:/a", {"memory/a/memory.limit_in_bytes": "4096"})
    assert uncached() == 4096


def _threads_in_use(_rows):
    return _core.threads()


@pytest.mark.full
@pytest.mark.parametrize(("workers", "threads"), [(0, 4), (2, 1)])
def test_a_data_loaders_workers_have_one_thread_each(peer, tmp_path, workers, threads):
    pr.write(tmp_path / "t", {"n": np.arange(16)})
    pr.set_threads(4)
    loader = peer("torch.utils.data").DataLoader(
        pr.open(tmp_path / "t"), batch_size=4, num_workers=workers, collate_fn=_threads_in_use
    )
    assert list(loader) == [threads] * 4
    assert _core.threads() == 4
