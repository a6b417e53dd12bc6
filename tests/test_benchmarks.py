"""The benchmarks run to their end at a small size, which includes checking their data. No time is judged."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import fashion_mnist
import pagerecord as pr
from sample_sets import exact
from workloads import WORKLOADS

ROOT = Path(__file__).resolve().parent.parent


def python(*arguments):
    environment = os.environ | {"PYTHONPATH": f"{ROOT / 'docs/examples'}{os.pathsep}{ROOT / 'benchmarks'}"}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_workload_is_repeatable_and_suits_its_schema(tmp_path, name):
    if name == "small" and not fashion_mnist.DEBIAN_FOLDER.is_dir():
        pytest.skip("needs Debian's dataset-fashion-mnist")
    workload = WORKLOADS[name]
    pr.write(tmp_path / "a.prec", workload.rows(30), workload.schema, index=[workload.key])
    assert exact(list(pr.open(tmp_path / "a.prec"))) == exact(list(workload.rows(50))[:30])


def test_the_table_has_a_unique_string_and_a_repeated_one():
    rows = list(WORKLOADS["table"].rows(25_000))
    assert [len({row[name] for row in rows}) for name in ("name", "city", "label")] == [25_000, 300, 1000]


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "targets"), [("mindrecord_files", 4), ("tensors", 1), ("decode", 1), ("resume", 1)]
)
def test_a_benchmark_reports_its_targets(tmp_path, name, targets):
    done = python(ROOT / f"benchmarks/{name}.py", "--folder", tmp_path, "--rows", "500", "--rounds", "1")
    assert done.stdout.count("(target") == targets, done.stderr


@pytest.mark.full
def test_the_gpu_benchmark_works_with_the_processor_as_its_device(tmp_path):
    call = f"gpu.measure(pathlib.Path({str(tmp_path)!r}), 300, 1, torch.device('cpu'))"
    done = python("-c", f"import gpu, pathlib, torch; print(len({call}))")
    assert done.stdout == "3\n", done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_within_its_limits_for_a_set_that_exceeds_them(tmp_path):
    done = python(ROOT / "benchmarks/memory.py", "--folder", tmp_path, "--gigabytes", "0.4")
    assert done.returncode == 0, done.stdout + done.stderr
