"""Which of a job's processes this one is."""

from __future__ import annotations

import json
import os
import sys
from typing import NamedTuple

from tfrio.errors import FailedPreconditionError

#: The variables for the rank and the size. A launcher that may run inside another comes before it.
_LAUNCHERS = (
    ("RANK", "WORLD_SIZE"),
    ("JAX_PROCESS_ID", "JAX_NUM_PROCESSES"),
    ("HOROVOD_RANK", "HOROVOD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
    ("SLURM_PROCID", "SLURM_NTASKS"),
)
_OTHER_RANKS = ("LOCAL_RANK", "NODE_RANK", "GROUP_RANK", "PMIX_RANK", "PALS_RANKID", "TPU_WORKER_ID")
_OTHER_SIZES = ("LOCAL_WORLD_SIZE", "PALS_LOCAL_SIZE")


class Rank(NamedTuple):
    rank: int
    world_size: int


def find_rank() -> Rank:
    """Asks a framework that is running, then the launchers, then JAX. With no sign of others, the process is alone."""
    if found := _from_framework() or _from_launcher():
        return found
    if jax := sys.modules.get("jax"):
        # The hosts of a TPU pod find each other unasked. This starts JAX's backend, so it comes last.
        found = Rank(jax.process_index(), jax.process_count())
        if found.world_size > 1:
            return found
    if signs := _signs():
        raise _undecided(f"the environment has {', '.join(signs)}")
    return Rank(0, 1)


def confirm_rank(found: Rank) -> None:
    """Raises if the process has turned out to be another than `find_rank` said."""
    now = _from_framework() or (_from_launcher() if found.world_size == 1 else None)
    if now not in (None, found):
        raise FailedPreconditionError(
            f"distribute() took this process for (rank, world_size) {tuple(found)}, but it is {tuple(now or ())}; "
            "call it in each rank's own process, after the ranks have been set up"
        )


def _from_framework() -> Rank | None:
    group, jax = sys.modules.get("torch.distributed"), sys.modules.get("jax")
    if group is not None and group.is_available() and group.is_initialized():
        return Rank(group.get_rank(), group.get_world_size())
    if jax is not None and getattr(getattr(jax, "distributed", None), "is_initialized", bool)():
        return Rank(jax.process_index(), jax.process_count())
    return None


def _from_launcher() -> Rank | None:
    """The first pair of variables that is set, unless half of an earlier pair, or a local rank, says otherwise."""
    pairs = [(_number(rank), _number(size)) for rank, size in _LAUNCHERS]
    for place, (rank, size) in enumerate(pairs):
        if rank is None or size is None:
            continue
        agrees = all(own in (None, rank) and all_ in (None, size) for own, all_ in pairs[:place])
        fits = (_number("LOCAL_RANK") or 0) <= rank and (_number("LOCAL_WORLD_SIZE") or 0) <= size
        if not agrees or not fits or (size == 1 and _signs(())):
            return None
        if _LAUNCHERS[place][1] == "SLURM_NTASKS" and size > 1 and rank == 0 and _is_batch_script():
            raise _undecided(f"SLURM_NTASKS is {size}, but srun did not start this process")
        return Rank(rank, size)
    return None


def _is_batch_script() -> bool:
    """A batch script is one process, which SLURM numbers 0 however many tasks the job has."""
    return "SLURM_JOB_ID" in os.environ and not any(name.startswith("SLURM_STEP") for name in os.environ)


def _signs(launchers: tuple[tuple[str, str], ...] = _LAUNCHERS) -> list[str]:
    """The variables which tell that there are other processes."""
    limits = dict.fromkeys([*(rank for rank, _ in launchers), *_OTHER_RANKS], 0)
    limits |= dict.fromkeys([*(size for _, size in launchers), *_OTHER_SIZES], 1)
    names = [name for name, alone in limits.items() if (_number(name) or 0) > alone]
    names += ["TPU_WORKER_HOSTNAMES"] * ("," in os.environ.get("TPU_WORKER_HOSTNAMES", ""))
    cluster = json.loads(os.environ.get("TF_CONFIG") or "{}").get("cluster", {})
    names += ["TF_CONFIG"] * (sum(len(cluster.get(job, ())) for job in ("chief", "master", "worker")) > 1)
    return [f"{name}={os.environ[name]}" for name in names]


def _number(name: str) -> int | None:
    text = os.environ.get(name, "").strip()
    try:
        return int(text) if text else None
    except ValueError:
        raise _undecided(f"{name} is {text!r}, which is no number") from None


def _undecided(reason: str) -> FailedPreconditionError:
    advice = "pass rank and world_size, or call distribute() after torch.distributed or jax.distributed has started"
    return FailedPreconditionError(f"distribute() cannot tell this process's rank: {reason}; {advice}")
