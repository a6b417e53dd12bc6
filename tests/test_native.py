"""Runs each C++ test of tests/native as one case.

PAGERECORD_NATIVE_TESTS names the binary: the CMake target `native_tests`, built with -DPAGERECORD_TESTS=ON.
"""

import os
import subprocess

import pytest

BINARY = os.environ.get("PAGERECORD_NATIVE_TESTS", "")

if not BINARY:
    pytest.skip("PAGERECORD_NATIVE_TESTS does not name the native_tests binary", allow_module_level=True)

NAMES = subprocess.run([BINARY, "--list"], capture_output=True, text=True, check=True).stdout.split()


def run(name: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([BINARY, name], capture_output=True, text=True, timeout=600, check=False)


@pytest.mark.parametrize("name", NAMES)
def test_native(name: str) -> None:
    result = run(name)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.endswith(f"ok {name}\n")


def test_the_binary_has_tests_and_can_fail() -> None:
    assert NAMES
    assert run("NoSuchTest").returncode == 1
