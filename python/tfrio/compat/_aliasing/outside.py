"""Stand-ins for the names of models and training, so that a module with a model beside its input can be imported.

A stand-in can be subclassed, passed on or used in an annotation. It fails when it is run.
"""

from __future__ import annotations

import copyreg
import functools
import re
from typing import Any, NoReturn

from tfrio.compat._core import names
from tfrio.errors import UnimplementedError

_OUTSIDE = re.compile(
    r"""(keras|nn|layers|losses|metrics|optimizers|initializers|estimator|tpu|distribute|saved_model|summary|profiler
        |lite|xla|contrib|python|core|compiler|tools|test|types|mixed_precision|quantization|gradients|custom_gradient
        |Module|Variable\w*|GradientTape|IndexedSlices|Operation|\w+_initializer|\w*_variables?|AUTO_REUSE
        |train\.(\w*(Optimizer|Checkpoint|Hook|Saver|Session|Scaffold|global_step|checkpoint|MovingAverage|_decay)\w*)
    )(\..*)?""",
    re.VERBOSE,
)
#: Calling one of these only describes a part of a model, as a default argument or a constant may.
_DESCRIBES = re.compile(r".*(_initializer|(initializers|regularizers|constraints)\.\w+)")
#: TensorFlow's inner modules may hold any class under another name.
_INNER = ("python.", "core.", "types.")
#: Those of them that input code imports, and where their public names are.
_PUBLIC = {
    **dict.fromkeys(("dtypes", "ops", "ragged_tensor", "sparse_tensor", "tensor", "tensor_shape", "tensor_spec"), ""),
    **dict.fromkeys(("example_pb2", "feature_pb2"), "train."),
    **dict.fromkeys(("dataset_ops", "readers"), "data."),
    **{name: f"{name}." for name in ("errors", "gfile", "nest")},
}


def includes(path: str) -> bool:
    return _OUTSIDE.fullmatch(path) is not None and not path.endswith("__")


class StandIn(type):
    """The type of stand-ins. They are classes, since any name may be a base."""

    _tf_name: str

    def __getattr__(cls, name: str) -> Any:
        if name in ("__path__", "__spec__"):  # It is imported from, as if it were a package.
            return [] if name == "__path__" else None
        if name.startswith("__") or cls.__module__ != __name__:
            raise AttributeError(f"type object {cls.__name__!r} has no attribute {name!r}")
        public = _PUBLIC.get(cls.__name__) if cls._tf_name.startswith(_INNER) else None
        if public is not None and (found := names.V2.get(public + name, names.V1.get(public + name))) is not None:
            return found.load() if isinstance(found, names.Lazy) else found
        return stand_in(f"{cls._tf_name}.{name}")

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls.__module__ == __name__ and _DESCRIBES.fullmatch(cls._tf_name):
            return stand_in(f"{cls._tf_name}()")
        if cls._tf_name.endswith("register_keras_serializable"):
            return lambda decorated: decorated
        if cls._tf_name == "custom_gradient":
            return stand_in("custom_gradient()")
        cls._refuse()

    def __instancecheck__(cls, instance: Any) -> bool:
        return cls._refuse() if cls._tf_name.startswith(_INNER) else False

    def __bool__(cls) -> bool:
        return cls.__module__ != __name__ or cls._refuse()

    def __iter__(cls) -> NoReturn:
        cls._refuse()

    def _refuse(cls) -> NoReturn:
        raise UnimplementedError(
            f"tf.{cls._tf_name} cannot run: `tensorflow` is tfrio.compat here, which covers input pipelines, "
            "not models or training"
        )

    def __getitem__(cls, _: Any) -> Any:
        return cls

    def __repr__(cls) -> str:
        return f"<stand-in for tf.{cls._tf_name}>" if cls.__module__ == __name__ else super().__repr__()


@functools.cache
def stand_in(path: str) -> StandIn:
    return StandIn(path.rpartition(".")[2], (), {"_tf_name": path, "__module__": __name__})


copyreg.pickle(StandIn, lambda cls: (stand_in, (cls._tf_name,)) if cls.__module__ == __name__ else cls.__qualname__)
