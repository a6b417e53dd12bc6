"""The benchmarks run to their end at a small size, which includes checking their data. No time is judged."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def python(*arguments):
    environment = os.environ | {"PYTHONPATH": f"{ROOT / 'docs/examples'}{os.pathsep}{ROOT / 'benchmarks'}"}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)


@pytest.mark.full
@pytest.mark.parametrize(("name", "targets"), [("small", 4), ("tensors", 1), ("decode", 1), ("resume", 1)])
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
