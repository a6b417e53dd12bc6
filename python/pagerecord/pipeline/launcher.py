"""This process's place in a training job, as its launcher or its framework has set it."""

from __future__ import annotations

import os
import sys

from ..errors import UsageError

# In the order in which they are tried: a launcher comes before the scheduler that it runs under.
_VARIABLES = (
    ("RANK", "WORLD_SIZE"),  # torchrun
    ("RANK_ID", "RANK_SIZE"),  # Ascend, and MindSpore's msrun
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    # Not SLURM_NTASKS, which a batch script's single process sees too.
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)


def rank_and_size() -> tuple[int, int]:
    """Rank 0 of 1 if nothing says otherwise."""
    distributed = sys.modules.get("torch.distributed")
    if distributed is not None and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    for rank_name, size_name in _VARIABLES:
        rank, size = (os.environ.get(name, "").strip() for name in (rank_name, size_name))
        if rank.isdecimal() and size.isdecimal() and int(rank) < int(size):
            return int(rank), int(size)
        # Guessing here would have every rank train on the same rows.
        if size not in ("", "1") or (rank not in ("", "0", "-1") and rank_name != "SLURM_PROCID"):
            raise UsageError(
                f"{rank_name}={rank!r} and {size_name}={size!r} do not name a rank of a job; "
                "pass rank and world_size to shard()"
            )
    jax = sys.modules.get("jax")
    if jax is not None and getattr(jax.distributed, "is_initialized", bool)():
        return jax.process_index(), jax.process_count()
    return 0, 1


def is_indexed_by_worker(dataset: object) -> bool:
    """Whether this is a worker of PyTorch's DataLoader that takes `dataset` for a map-style one."""
    data = sys.modules.get("torch.utils.data")
    info = None if data is None else data.get_worker_info()
    return info is not None and info.dataset is dataset
