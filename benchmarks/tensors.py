"""What `to_torch()` costs: shuffled batches of Fashion-MNIST as tensors, against the same as NumPy arrays."""

from __future__ import annotations

import sys

import numpy as np

import pagerecord as pr
from harness import drain, in_turns, meets, options_of, print_rates, scratch
from workloads import small_rows


def main() -> int:
    options = options_of(__doc__, rounds=41, rows=60_000)
    with scratch(options.folder) as folder:
        path = folder / "set.prec"
        pr.write(path, small_rows(options.rows))

        def batches() -> pr.Dataset:
            return pr.open(path).shuffle().batch(256)

        for arrays, tensors in zip(batches(), batches().to_torch(), strict=True):
            if not np.array_equal(arrays["image"].values, tensors["image"]["values"].numpy()):
                sys.exit("the tensors differ from the arrays")
        runs = {"NumPy": lambda: drain(batches()), "to_torch()": lambda: drain(batches().to_torch())}
        timings = in_turns(runs, options.rounds)
    print_rates(timings, options.rows)
    return (
        0
        if meets("tensors against arrays", timings["NumPy"].median / timings["to_torch()"].median, 0.8)
        else 1
    )


if __name__ == "__main__":
    sys.exit(main())
