"""Logging, and the settings that mean nothing without devices, variables or TensorBoard."""

from __future__ import annotations

import itertools
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tfrio.compat._core.names import export
from tfrio.compat._core.tensor import convert

#: The release whose behaviour is followed, for code that checks.
export("__version__ version.VERSION", v1="VERSION")("2.21.0")

_logger = logging.getLogger("tfrio.compat")


@export("get_logger")
def get_logger() -> logging.Logger:
    if not _logger.hasHandlers():
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
        _logger.addHandler(handler)
    return _logger


@export(v1="logging.log logging.vlog")
def log(level: int, msg: Any, *args: Any, **kwargs: Any) -> None:
    get_logger().log(level, msg, *args, **kwargs)


def _at_level(level: int) -> Callable[..., None]:
    return lambda msg, *args, **kwargs: log(level, msg, *args, **kwargs)


for _name in ("debug", "info", "warn", "warning", "error", "fatal"):
    export(v1=f"logging.{_name}")(_at_level(getattr(logging, _name.upper())))
    export(v1=f"logging.{_name.upper()}")(getattr(logging, _name.upper()))
export(v1="logging.set_verbosity")(lambda v: get_logger().setLevel(v))
export(v1="logging.get_verbosity")(lambda: get_logger().getEffectiveLevel())

_times_logged: dict[Any, Iterator[int]] = defaultdict(itertools.count)


@export(v1="logging.log_every_n")
def log_every_n(level: int, msg: Any, n: int, *args: Any) -> None:
    if next(_times_logged[msg]) % n == 0:
        log(level, msg, *args)


@export(v1="logging.log_first_n")
def log_first_n(level: int, msg: Any, n: int, *args: Any) -> None:
    if next(_times_logged[msg]) < n:
        log(level, msg, *args)


@export("name_scope device init_scope", v1="variable_scope")
@contextmanager
def scope(name: Any = None, default_name: Any = None, values: Any = None, **options: Any) -> Iterator[str]:
    yield f"{name or default_name or ''}/"


@export(
    "config.run_functions_eagerly config.experimental_run_functions_eagerly config.set_visible_devices "
    "config.experimental.set_visible_devices config.experimental.set_memory_growth config.set_soft_device_placement "
    "config.experimental.enable_op_determinism config.threading.set_inter_op_parallelism_threads "
    "config.threading.set_intra_op_parallelism_threads autograph.set_verbosity data.experimental.enable_debug_mode "
    "summary.image summary.scalar summary.histogram summary.text summary.audio",
    v1="disable_resource_variables enable_resource_variables disable_control_flow_v2 disable_v2_tensorshape",
)
def do_nothing(*args: Any, **kwargs: Any) -> None:
    """Accepted so that programs run: there is nothing here for it to change."""


@export(v1="summary.image summary.scalar summary.histogram summary.text summary.audio summary.merge summary.merge_all")
def empty_summary(*args: Any, **kwargs: Any) -> Any:
    return convert(b"")


@export("config.list_physical_devices config.experimental.list_physical_devices config.list_logical_devices")
def list_devices(device_type: str | None = None) -> list[Any]:
    """tfrio places nothing on devices, so it reports none."""
    return []


export("test.is_gpu_available test.is_built_with_cuda")(lambda *args, **kwargs: False)


@export(v1="estimator.ModeKeys")
class ModeKeys:
    TRAIN, EVAL, PREDICT = "train", "eval", "infer"


@export("distribute.InputContext")
@dataclass
class InputContext:
    """Tells an input function which of several pipelines it builds."""

    num_input_pipelines: int = 1
    input_pipeline_id: int = 0
    num_replicas_in_sync: int = 1

    def get_per_replica_batch_size(self, global_batch_size: int) -> int:
        if global_batch_size % self.num_replicas_in_sync:
            raise ValueError(f"{self.num_replicas_in_sync} replicas cannot share a batch of {global_batch_size}")
        return global_batch_size // self.num_replicas_in_sync


@export(v1="ConfigProto GPUOptions RunOptions")
class Settings:
    """Takes any settings, nested ones too. None of them has a meaning here."""

    def __init__(self, **settings: Any) -> None:
        vars(self).update(settings)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return vars(self).setdefault(name, Settings())
