"""`tf.data.Options`."""

from __future__ import annotations

import copy
import enum
from typing import Any, ClassVar

from tfrio.compat._core.names import export, missing


@export("data.experimental.AutoShardPolicy")
class AutoShardPolicy(enum.IntEnum):
    OFF, AUTO, FILE, DATA, HINT = range(-1, 4)


@export("data.experimental.AutotuneAlgorithm")
class AutotuneAlgorithm(enum.IntEnum):
    DEFAULT, HILL_CLIMB, GRADIENT_DESCENT, MAX_PARALLELISM, STAGE_BASED = range(5)


@export("data.experimental.ExternalStatePolicy")
class ExternalStatePolicy(enum.IntEnum):
    WARN, IGNORE, FAIL = range(3)


class _Group:
    """A group of tuning options. They are kept and read back, and a name that no TensorFlow has is an error."""

    _NAMES = ""

    def __getattr__(self, name: str) -> Any:
        if name not in self._NAMES.split():
            raise missing(f"Options.{name}")
        return vars(self).setdefault(name, _Vectorization()) if name == "map_vectorization" else None

    def __setattr__(self, name: str, value: Any) -> None:
        getattr(self, name)
        vars(self)[name] = value


class _Vectorization(_Group):
    _NAMES = "enabled use_choose_fastest"


class _Autotune(_Group):
    _NAMES = "autotune_algorithm cpu_budget enabled initial_parallelism min_parallelism ram_budget"


class _Stats(_Group):
    _NAMES = "aggregator counter_prefix latency_all_edges prefix"


@export("data.experimental.DistributeOptions")
class DistributeOptions(_Group):
    _NAMES = "auto_shard auto_shard_policy num_devices"


@export("data.experimental.OptimizationOptions")
class OptimizationOptions(_Group):
    _NAMES = (
        "apply_default_optimizations autotune autotune_buffers autotune_cpu_budget autotune_ram_budget filter_fusion "
        "filter_parallelization filter_with_random_uniform_fusion hoist_random_uniform inject_prefetch "
        "map_and_batch_fusion map_and_filter_fusion map_fusion map_parallelization map_vectorization noop_elimination "
        "parallel_batch reorder_data_discarding_ops seq_interleave_prefetch shuffle_and_repeat_fusion"
    )


@export("data.ThreadingOptions data.experimental.ThreadingOptions")
class ThreadingOptions(_Group):
    _NAMES = "max_intra_op_parallelism private_threadpool_size"


@export("data.Options")
class Options:
    """Kept and read back. None of them changes a result: the order is always fixed, and nothing needs tuning."""

    _GROUPS: ClassVar = {
        "autotune": _Autotune,
        "experimental_distribute": DistributeOptions,
        "experimental_optimization": OptimizationOptions,
        "experimental_stats": _Stats,
        "threading": ThreadingOptions,
    }
    _VALUES = (
        "dataset_name",
        "deterministic",
        "experimental_external_state_policy",
        "experimental_slack",
        "experimental_symbolic_checkpoint",
        "experimental_warm_start",
    )
    _ALIASES = {"experimental_deterministic": "deterministic", "experimental_threading": "threading"}  # noqa: RUF012

    def __init__(self) -> None:
        vars(self).update(dict.fromkeys(self._VALUES), **{name: group() for name, group in self._GROUPS.items()})

    def __getattr__(self, name: str) -> Any:
        if name not in self._ALIASES:
            raise missing(f"Options.{name}")
        return vars(self)[self._ALIASES[name]]

    def __setattr__(self, name: str, value: Any) -> None:
        getattr(self, name)
        vars(self)[self._ALIASES.get(name, name)] = value

    def merge(self, options: Options) -> Options:
        merged = copy.deepcopy(self)
        for name, value in vars(options).items():
            if name in self._GROUPS:
                vars(getattr(merged, name)).update(vars(value))
            elif value is not None:
                setattr(merged, name, value)
        return merged
