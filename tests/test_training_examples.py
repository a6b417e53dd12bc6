"""The training examples learn Fashion-MNIST, and the PyTorch one survives a kill."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import fashion_mnist

pytestmark = pytest.mark.full

EXAMPLES = Path(fashion_mnist.__file__).parent
STEPS_PER_EPOCH = 235


@pytest.fixture(scope="module", autouse=True)
def _data():
    assert fashion_mnist.DEBIAN_FOLDER.is_dir(), "--full needs Debian's package dataset-fashion-mnist"


def command(framework, folder):
    return [sys.executable, EXAMPLES / f"train_{framework}.py", folder]


def run(framework, folder):
    done = subprocess.run(command(framework, folder), cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def accuracy(output):
    return float(re.search(r"^test accuracy: (\S+)$", output, re.MULTILINE)[1])


@pytest.fixture(scope="module")
def left_alone(peer, tmp_path_factory):
    peer("torch")
    folder = tmp_path_factory.mktemp("left_alone")
    return folder, run("torch", folder)


def test_pytorch_reaches_87_percent(left_alone):
    assert accuracy(left_alone[1]) >= 0.87


def test_mindspore_reaches_87_percent(peer, tmp_path):
    peer("mindspore")
    assert accuracy(run("mindspore", tmp_path)) >= 0.87


def test_a_killed_pytorch_run_ends_with_the_weights_of_one_left_alone(peer, left_alone, tmp_path):
    torch = peer("torch")
    with subprocess.Popen(command("torch", tmp_path), stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            if line.startswith("step 300:"):
                process.kill()
    assert process.returncode == -signal.SIGKILL
    assert not (tmp_path / "weights.pt").exists()

    step = int(re.match(r"resuming after step (\d+)", run("torch", tmp_path))[1])
    assert step > STEPS_PER_EPOCH
    assert step % STEPS_PER_EPOCH
    resumed, reference = (torch.load(folder / "weights.pt") for folder in (tmp_path, left_alone[0]))
    assert len(reference) == 8
    torch.testing.assert_close(resumed, reference, rtol=0, atol=0)
