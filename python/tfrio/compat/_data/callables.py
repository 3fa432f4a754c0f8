"""The Python callables that compat datasets hand to tfrio's own stages."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tfrio import SparseArray, _native
from tfrio.compat._core import context, nest
from tfrio.compat._core.program import Program
from tfrio.compat._core.tensor import Tensor
from tfrio.compat._structures import specs
from tfrio.compat._structures.specs import TypeSpec

Path = tuple[Any, ...]


def with_paths(structure: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """The leaves of a structure, in order, each with the keys that lead to it."""
    if nest.is_nested(structure):
        for key in sorted(structure) if isinstance(structure, Mapping) else range(len(structure)):
            yield from with_paths(structure[key], (*path, key))
    elif structure is not None:
        yield path, structure


def flat(items: Sequence[Any]) -> Any:
    """How a native dataset carries the leaves of an element: as a tuple, or alone if there is one."""
    return items[0] if len(items) == 1 else tuple(items)


def _follow(element: Any, path: Path) -> Any:
    for key in path:
        element = element[key]
    return element


class Step:
    """Runs a graph in numpy on a native element, and gives its results flat.

    Args:
        inputs: Symbolic values, laid out as the native element is.
        results: Values computed from them.
        effects: What must run besides.
    """

    def __init__(self, inputs: Any, results: Sequence[Any], effects: Sequence[Tensor] = ()) -> None:
        self._spread, self._twist = isinstance(inputs, tuple), 0
        self._program = Program(specs.components(inputs), specs.components(results), effects)
        self._reads = [(path, specs.spec_of(leaf)) for path, leaf in with_paths(inputs)]
        self._writes = [(spec, len(spec.component_types())) for spec in map(specs.spec_of, results)]
        ops = list(self._program.ops())
        self.stateful, self.consumes = any(op.stateful for op in ops), any(op.consumes for op in ops)
        self.is_pure = all(op.is_pure for op in ops)
        self.__name__ = f"numpy[{', '.join(dict.fromkeys(op.name for op in ops))}]"

    def __repr__(self) -> str:
        return self.__name__

    def reseeded(self) -> Step:
        """The step as another process would have traced it."""
        other = copy.copy(self)
        other._twist = int(context.process.seed is None)
        return other

    def __call__(self, *arguments: Any) -> Any:
        if not self.stateful:
            return self._run(arguments)
        frame = context.Frame(_native.draw_key(), salt=0)
        frame.twist = self._twist
        with context.running(frame):
            return self._run(arguments)

    def _run(self, arguments: tuple[Any, ...]) -> Any:
        element = arguments if self._spread else arguments[0]
        arrays = self._program([a for path, spec in self._reads for a in spec.to_arrays(_follow(element, path))])
        results, at = [], 0
        for spec, count in self._writes:
            results.append(spec.to_native(arrays[at : at + count]))
            at += count
        return flat(results)


class _Place:
    """Where one leaf is found in a native element."""

    def __init__(self, path: Path, spec: TypeSpec) -> None:
        self.path, self.spec = path, spec


class Arrange:
    """Lays the leaves of a native element out as the user's structure.

    `form` is "native", "numpy" or "tensors"; or "arrays", for a flat list of all their components.
    """

    def __init__(self, inputs: Any, element: Any, form: str) -> None:
        paths = {specs.identity(leaf): path for path, leaf in with_paths(inputs)}
        self._spread, self._form = isinstance(inputs, tuple), form
        self._template = specs.each(lambda leaf: _Place(paths[specs.identity(leaf)], specs.spec_of(leaf)), element)
        self._places = specs.leaves(self._template)
        # A flat dict of arrays is the most common element, and may have very many keys.
        self._keys: list[tuple[Any, Any]] | None = None
        if type(element) is dict and form in ("native", "numpy"):
            places = self._template.values()
            if all(isinstance(s, _Place) and len(s.path) == 1 and type(s.spec) is specs.TensorSpec for s in places):
                self._keys = [(key, place.path[0]) for key, place in self._template.items()]
        self.__name__ = "arrange"

    def __repr__(self) -> str:
        return self.__name__

    def __call__(self, *arguments: Any) -> Any:
        return self.apply(arguments if self._spread else arguments[0])

    def apply(self, element: Any) -> Any:
        if self._keys is not None:
            return {key: element[place] for key, place in self._keys}
        if self._form == "arrays":
            return [array for place in self._places for array in place.spec.to_arrays(_follow(element, place.path))]
        return self._fill(self._template, element)

    def _fill(self, template: Any, element: Any) -> Any:
        if isinstance(template, _Place):
            value = _follow(element, template.path)
            if self._form == "tensors":
                return template.spec.to_tensor(value)
            return value.to_dense() if self._form == "numpy" and isinstance(value, SparseArray) else value
        if type(template) is dict:
            return {key: self._fill(child, element) for key, child in template.items()}
        return template and nest.rebuild(template, [self._fill(child, element) for child in nest.children(template)])
