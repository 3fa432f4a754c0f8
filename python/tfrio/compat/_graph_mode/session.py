"""Graphs, placeholders and sessions."""

from __future__ import annotations

from collections import defaultdict
from contextlib import AbstractContextManager, ExitStack
from itertools import islice
from typing import Any, Self

import numpy as np

from tfrio.compat._basic_ops import dependencies
from tfrio.compat._core import context, dtypes, graph, nest, shapes
from tfrio.compat._core.context import require_graph_mode
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.names import Described, export
from tfrio.compat._core.program import Program, read_only
from tfrio.compat._core.tensor import SymbolicTensor, Tensor, convert
from tfrio.compat._structures import specs
from tfrio.errors import OutOfRangeError, UnimplementedError


@export("Graph")
class Graph(Described):
    """A place for collections. Tensors know their own inputs, so they belong to no graph."""

    def __init__(self) -> None:
        self.collections: dict[Any, list[Any]] = defaultdict(list)

    def as_default(self) -> AbstractContextManager[Graph]:
        return _Default(self, graph=self, frame=None)

    def add_to_collection(self, name: Any, value: Any) -> None:
        self.collections[name].append(value)

    def get_collection(self, name: Any) -> list[Any]:
        return list(self.collections[name])

    def finalize(self) -> None:
        """Nothing is kept that would need to be frozen."""


class _Default(ExitStack):
    """Sets attributes of the context for a block, and gives `value` to its `as`."""

    def __init__(self, value: Any, **attributes: Any) -> None:
        super().__init__()
        self._value, self._attributes = value, attributes

    def __enter__(self) -> Any:
        self.enter_context(context.setting(**self._attributes))
        return self._value


_global_graph = Graph()


@export(v1="get_default_graph")
def get_default_graph() -> Graph:
    return context.thread.graph or _global_graph


@export(v1="reset_default_graph")
def reset_default_graph() -> None:
    _global_graph.collections.clear()


export(v1="add_to_collection")(lambda name, value: get_default_graph().add_to_collection(name, value))
export(v1="get_collection")(lambda key: get_default_graph().get_collection(key))
export(v1="get_default_session")(lambda: context.thread.session)


@export(v1="GraphKeys")
class GraphKeys:
    ASSET_FILEPATHS = "asset_filepaths"
    GLOBAL_VARIABLES = "variables"
    LOCAL_VARIABLES = "local_variables"
    QUEUE_RUNNERS = "queue_runners"
    SAVEABLE_OBJECTS = "saveable_objects"
    SUMMARIES = "summaries"
    TABLE_INITIALIZERS = "table_initializer"


@export(
    v1="global_variables_initializer local_variables_initializer initialize_all_variables initialize_local_variables "
    "initializers.global_variables initializers.local_variables"
)
def variables_initializer() -> Tensor | None:
    """Queues and tables are ready without it."""
    context.imply_graph_mode()
    return dependencies.no_op()


@export(v1="tables_initializer initialize_all_tables initializers.tables_initializer")
def tables_initializer(name: Any = None) -> Tensor | None:
    """Also runs the iterators' initialisers that were put in the collection for it."""
    context.imply_graph_mode()
    return dependencies.group(get_default_graph().get_collection(GraphKeys.TABLE_INITIALIZERS))


@export(v1="placeholder")
def placeholder(dtype: Any, shape: Any = None, name: Any = None) -> Tensor:
    require_graph_mode("tf.placeholder()")
    spec = specs.TensorSpec(shape, dtype)
    return graph.placeholder(spec.dtype, spec.dims, f"the placeholder {name or spec!r}")


@export(v1="sparse_placeholder sparse.placeholder")
def sparse_placeholder(dtype: Any, shape: Any = None, name: Any = None) -> Any:
    require_graph_mode("tf.sparse_placeholder()")
    spec = specs.SparseTensorSpec(shapes.unknown(shapes.TensorShape(shape).rank), dtype)
    return spec.placeholder(f"the placeholder {name or spec!r}")


@graph.op(stateful=True)
def _unless_fed(x: Array) -> Any:
    return x


@export(v1="placeholder_with_default")
def placeholder_with_default(input: Any, shape: Any, name: Any = None) -> Tensor:
    context.imply_graph_mode()
    default = convert(input)
    return _unless_fed([default], default.dtype, shapes.as_dims(shape))


def _fed_arrays(feed_dict: Any) -> dict[Tensor, Array]:
    feeds = {}
    for keys, values in (feed_dict or {}).items():
        for key, value in zip(nest.flatten(keys), nest.flatten_up_to(keys, values), strict=True):
            if not all(isinstance(tensor, SymbolicTensor) for tensor in specs.components(key)):
                raise UnimplementedError(f"Only placeholders and what follows from them can be fed, not {key!r}")
            if isinstance(key, Tensor) and key.dtype is dtypes.string:
                value = convert(value, key.dtype).numpy()  # Text becomes bytes.
            arrays = specs.spec_of(key).to_arrays(value)
            for tensor, array in zip(specs.components(key), arrays, strict=True):
                array = np.asarray(array, tensor.dtype.numpy)
                if not shapes.compatible(array.shape, tensor.dims):
                    raise ValueError(f"Cannot feed a value of shape {array.shape} for {tensor}")
                feeds[tensor] = read_only(array)
    return feeds


class _Fetch:
    """What one form of `Session.run` computes. It keeps its tensors, so that their ids stay theirs."""

    def __init__(self, leaves: list[Any], fed: list[Tensor]) -> None:
        for leaf in leaves:
            # `None` is what an op without a result gives if it ran before any sign of graph mode.
            if leaf is not None and not isinstance(leaf, Tensor | nest.Composite):
                raise TypeError(f"Cannot fetch {leaf!r}: it is not a tensor")
        self._kept, self._program = (leaves, fed), Program(fed, specs.components(leaves))
        self._layout = [(None if x is None else specs.spec_of(x), len(specs.components(x))) for x in leaves]

    def __call__(self, fed: list[Array]) -> list[Any]:
        arrays = iter(self._program(fed))
        return [spec and spec.to_numpy(spec.to_native(list(islice(arrays, count)))) for spec, count in self._layout]


@export(v1="Session")
class Session(Described):
    """Runs graphs, and owns the state of their iterators and queues."""

    def __init__(self, target: str = "", graph: Graph | None = None, config: Any = None) -> None:
        self.graph = graph or get_default_graph()
        self._frame: context.Frame | None = context.Frame()
        self._fetches: dict[tuple[int, ...], _Fetch] = {}
        self._entered = ExitStack()

    def run(self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None) -> Any:
        if self._frame is None:
            raise RuntimeError("Attempted to use a closed Session.")
        leaves, feeds = nest.flatten(fetches), _fed_arrays(feed_dict)
        key = (*map(id, leaves), 0, *map(id, feeds))
        if (fetch := self._fetches.get(key)) is None:
            if len(self._fetches) > 1000:  # A loop that builds new tensors for each run.
                self._fetches.clear()
            fetch = self._fetches[key] = _Fetch(leaves, list(feeds))
        self._frame.feeds = feeds
        with context.running(self._frame):
            return nest.pack_sequence_as(fetches, fetch(list(feeds.values())))

    def make_callable(self, fetches: Any, feed_list: Any = None) -> Any:
        return lambda *values: self.run(fetches, dict(zip(feed_list or (), values, strict=True)))

    def as_default(self) -> AbstractContextManager[Any]:
        return _Default(self, session=self)

    def close(self) -> None:
        self._frame = None

    def __enter__(self) -> Self:
        self._entered.enter_context(self.graph.as_default())
        self._entered.enter_context(self.as_default())
        return self

    def __exit__(self, *exception: Any) -> bool | None:
        self._entered.close()
        self.close()
        return None


@export(v1="InteractiveSession")
class InteractiveSession(Session):
    """A session that is the default one until it is closed."""

    def __init__(self, target: str = "", graph: Graph | None = None, config: Any = None) -> None:
        super().__init__(target, graph, config)
        context.imply_graph_mode()
        self._entered.enter_context(self.as_default())

    def close(self) -> None:
        self._entered.close()
        super().close()


@export(v1="train.MonitoredSession train.SingularMonitoredSession train.MonitoredTrainingSession")
class MonitoredSession(Session):
    """A session whose `with` block ends quietly when the input does. Hooks and checkpoints are for training."""

    def __init__(self, *, config: Any = None) -> None:
        super().__init__()
        self._ended = False
        self.run(tables_initializer())

    def run(self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None) -> Any:
        try:
            return super().run(fetches, feed_dict)
        except OutOfRangeError:
            self._ended = True
            raise

    def should_stop(self) -> bool:
        return self._ended or self._frame is None

    def __exit__(self, *exception: Any) -> bool | None:
        super().__exit__(*exception)
        return isinstance(exception[1], OutOfRangeError)
