"""A step of a dataset, and what is known of it without running it.

Chains may be hundreds of steps long, so nothing here recurses: each step keeps what it has worked out from its inputs.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from typing import Any, ClassVar, Generic, Self, TypeVar

from tfrio._base.arguments import Seed
from tfrio._base.frozen import Frozen
from tfrio._schema.columns import Column
from tfrio._storage.file_set import FileSet
from tfrio.errors import ResourceExhaustedError

T = TypeVar("T")

#: Gives the number of records in some files, or `UNKNOWN_CARDINALITY`.
Counter = Callable[[FileSet], int]
#: The core's stages call each other, so a chain takes room on a thread's stack.
MAX_DEPTH = 1000


class fact(Generic[T]):
    """A property that is worked out once. `functools.cached_property` takes a lock, which a fork may leave held."""

    def __init__(self, find: Callable[[Any], T]) -> None:
        self._find = find

    def __get__(self, step: Any, _: Any = None) -> T:
        found = vars(step)[self._find.__name__] = self._find(step)
        return found


class Step(Frozen):
    """What the user wrote, or what a pass made of it."""

    #: The method that makes the step. States hold it.
    name: ClassVar[str]
    #: Whether it only chooses and orders elements, and so can do that before they are parsed.
    only_orders: ClassVar[bool] = False
    #: Whether Python sees its input's elements.
    needs_values: ClassVar[bool] = False
    #: Whether it is one of `computing.py`, which is loaded only for a dataset that has a compiled function.
    runs_graph: ClassVar[bool] = False

    inputs: tuple[Step, ...] = field(default=(), kw_only=True)
    #: The step as it was before a pass gave it other inputs.
    written: Step | None = field(default=None, kw_only=True)
    #: Whether a later `ignore_errors` covers it. The pass `skip_errors` sets this.
    ignores_errors: bool = field(default=False, kw_only=True)
    #: Whether its function is the graph of one that `tfrio.jit` has marked.
    is_compiled: bool = field(default=False, kw_only=True)

    @property
    def input(self) -> Step:
        return self.inputs[0]

    def on(self, *inputs: Step, **changes: Any) -> Self:
        for step in inputs:
            _ = step.is_batched, step.may_skip, step.marks_padding, step.consumes, step.depth, step.hides_shapes
            _ = (
                step.is_stored,
                step.is_lazy,
                step.is_listed,
                step.is_skipping,
                step.calls_python,
                step.stays_with_consumer,
            )
        return replace(self, inputs=inputs, **changes)

    def rewired(self, *inputs: Step, **changes: Any) -> Self:
        """As `on`, for a pass."""
        return self.on(*inputs, written=self.written or self, **changes)

    def as_written(self) -> Self:
        return self.written if isinstance(self.written, type(self)) else self

    def walk(self) -> list[Step]:
        """Every step up to this one, each after its inputs."""
        found: list[Step] = []
        waiting: list[Step] = [self]
        while waiting:
            found.append(step := waiting.pop())
            waiting += step.inputs
        return found[::-1]

    def checked(self) -> Self:
        """Raises if a step does not fit its input."""
        if "spec" not in vars(self):
            for step in [self] if all("spec" in vars(each) for each in self.inputs) else self.walk():
                _ = step.spec, step.columns
        if self.depth > MAX_DEPTH:
            advice = "give TFRecordDataset a list of files, or use flat_map, in place of a long chain of concatenate"
            raise ResourceExhaustedError(f"a dataset may be {MAX_DEPTH} steps deep; {advice}")
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        def own(step: Step) -> dict[str, Any]:
            return {each.name: getattr(step, each.name) for each in step._fields if each.name != "inputs"}

        return _from_walk, ([(type(step), own(step), len(step.inputs)) for step in self.walk()],)

    # What the user gave

    def arguments(self) -> dict[str, Any]:
        """Those that bear on the elements or their order. States hold them, so none may be renamed."""
        return {}

    def describe(self) -> str:
        shown = (f"{name}={value!r}" for name, value in self.arguments().items() if value is not None)
        return f"{self.name}({', '.join(shown)})"

    def seeds(self) -> list[Seed]:
        return []

    def sources(self) -> list[FileSet]:
        return []

    def functions(self) -> list[Callable[..., Any]]:
        return [value for value in vars(self).values() if callable(value)]

    @property
    def follows_epoch(self) -> bool:
        """Whether the step itself gives something else in each epoch."""
        return bool(self.seeds()) and getattr(self, "reshuffle", True)

    @property
    def is_one_to_one(self) -> bool:
        """Whether each element is made from one input element, so that selecting elements may come first."""
        return False

    # The elements

    def counted_inputs(self) -> Sequence[Step]:
        """The inputs whose sizes `size` needs. Counting may be costly, so others are left alone."""
        return self.inputs

    def size(self, sizes: list[int], counter: Counter) -> int:
        """How many elements there are, in `cardinality`'s terms."""
        return sizes[0]

    @fact
    def spec(self) -> Any:
        """The elements' structure of `ArraySpec`, or `None` if only running the step would tell."""
        return self.input.spec

    @fact
    def columns(self) -> Mapping[Any, Column]:
        """The entries that are still as a parse made them of one record, and so are batched by its rules."""
        return self.input.columns if len(self.inputs) == 1 else {}

    @fact
    def depth(self) -> int:
        return 1 + max((step.depth for step in self.inputs), default=0)

    @fact
    def is_batched(self) -> bool:
        return any(step.is_batched for step in self.inputs)

    @fact
    def hides_shapes(self) -> bool:
        """Whether a map comes before. Batching must not see the spec of a compiled one, or the mark would show."""
        return any(step.hides_shapes for step in self.inputs)

    @fact
    def may_skip(self) -> bool:
        """Whether the user has asked, up to here, for bad elements to be dropped."""
        return any(step.may_skip for step in self.inputs)

    @fact
    def marks_padding(self) -> bool:
        """Whether some elements may be repeats that fill up a rank's share."""
        return any(step.marks_padding for step in self.inputs)

    @fact
    def consumes(self) -> bool:
        """Whether a run uses up something outside the dataset, so that there can be no trial run and no state."""
        return any(step.consumes for step in self.inputs)

    # How they run, as far as the passes have settled that

    @fact
    def is_stored(self) -> bool:
        """Whether the elements are the core's references to records, or lists of them, and not Python's values."""
        return self.only_orders and all(step.is_stored for step in self.inputs)

    @fact
    def is_lazy(self) -> bool:
        """Whether records may still be unread in their files."""
        return self.only_orders and any(step.is_lazy for step in self.inputs)

    @fact
    def is_listed(self) -> bool:
        """Whether the elements are lists that a later step fills a batch from."""
        return self.only_orders and any(step.is_listed for step in self.inputs)

    @fact
    def is_skipping(self) -> bool:
        """Whether a record that fails from here on is dropped."""
        return any(step.is_skipping for step in self.inputs)

    @property
    def is_python(self) -> bool:
        """Whether this step itself calls Python for its elements."""
        return self.needs_values

    @fact
    def calls_python(self) -> bool:
        return self.is_python or any(step.calls_python for step in self.inputs)

    @fact
    def stays_with_consumer(self) -> bool:
        """Whether it calls Python for more than to name and open files. If not, an ordering thread may pull it."""
        return self.is_python or any(step.stays_with_consumer for step in self.inputs)


def _from_walk(steps: list[tuple[type[Step], dict[str, Any], int]]) -> Step:
    made: list[Step] = []
    for kind, own, count in steps:
        first = len(made) - count
        made[first:] = [kind(**own).on(*made[first:])]
    return made[0]


def size_of(root: Step, counter: Counter) -> int:
    """How many elements a step gives, in `cardinality`'s terms."""
    steps, waiting = [], [root.checked()]
    while waiting:
        steps.append(step := waiting.pop())
        waiting += step.counted_inputs()
    sizes: list[int] = []
    for step in reversed(steps):
        first = len(sizes) - len(step.counted_inputs())
        sizes[first:] = [step.size(sizes[first:], counter)]
    return sizes[0]


def name_of(function: Any) -> str:
    """What a function is known by, since its code differs between versions of Python."""
    while not hasattr(function, "__name__") and hasattr(function, "func"):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))


def given(seed: Seed | None) -> int | None:
    return seed.value if seed is not None and seed.given else None
