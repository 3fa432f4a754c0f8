"""`Dataset`: a description of a pipeline, with tf.data's methods. Each `name` argument is accepted and unused."""

from __future__ import annotations

import builtins
import functools
import math
import os
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from tfrio._base import nest
from tfrio._base.arguments import (
    AUTOTUNE,
    ENDLESS,
    INFINITE_CARDINALITY,
    UNKNOWN_CARDINALITY,
    Function,
    Seed,
    choice,
    flag,
    function,
    in_order,
    integer,
    optional_flag,
    share,
    tunable,
)
from tfrio._base.arrays import MAX_BATCH_BYTES, ArraySpec, as_array
from tfrio._base.batching import Batching
from tfrio._base.collate import as_arrays, count_rows
from tfrio._base.dtypes import as_dtype, dtype_name, int64
from tfrio._base.extras import adapter
from tfrio._base.numbers import converted
from tfrio._graph.mark import is_marked
from tfrio._plan.explain import as_it_runs, as_written
from tfrio._plan.lowering import Lowering
from tfrio._plan.planner import Planner
from tfrio._plan.ranks import find_rank
from tfrio._plan.rewrite import edited
from tfrio._plan.steps import batches, caching, combine, kernels, order, packing, sources, values
from tfrio._plan.steps.base import Step, size_of
from tfrio._read.agreement import check_shares, chooses
from tfrio._read.epochs import Epochs
from tfrio._read.iterator import Iterator, is_distributed, is_sharded_at_random
from tfrio._read.probing import interleaved
from tfrio._read.sizes import count_records, count_unasked, counted_before
from tfrio._schema.features import own_spec
from tfrio._schema.schema import MAX_NESTING, Schema
from tfrio._storage.file_set import FileSet
from tfrio._storage.secrets import shown
from tfrio._storage.urls import as_name, is_url
from tfrio.errors import InvalidArgumentError

T = TypeVar("T")

#: `interleave`'s default. TensorFlow's follows the cores, which would make the order depend on the machine.
DEFAULT_CYCLE_LENGTH = 4


class Dataset:
    """A description of a pipeline, which runs when you iterate over it.

    Start from `TFRecordDataset`, `TFDSDataset` or a static method such as `from_tensor_slices`, and do not call this
    class itself. Adding a step returns a new dataset and leaves the old one as it was. A dataset pickles if its
    functions do.

    An element is an array, `bytes`, a `SparseArray` or a `RaggedArray`, or a dict or tuple of them. A function that you
    pass to a method gets the parts of a plain tuple as separate arguments.

    Steps that choose and order elements without looking at them run before parsing, wherever they are written. So
    `take`, `skip` and `shard` count a record that then fails to parse and is skipped. They never count a damaged one.
    """

    def __init__(self, step: Step, *parents: Dataset) -> None:
        self._step = step.checked()
        #: What the last `count` found by reading, and the files' stamps at that time.
        self._counted: tuple[int, list[Any]] | None = None
        # As in TensorFlow, a shuffle moves on whichever dataset it is iterated through.
        shared = [parent._epochs for parent in parents if parent._is_random]
        pinned = [parent._epochs for parent in parents if parent._epochs.pinned]
        self._epochs: Epochs = shared[0] if shared else pinned[0].copy() if pinned else Epochs()
        # A dataset that is made of a step alone must look at all of it.
        steps = [step] if parents else step.walk()
        self._is_random: bool = bool(shared) or any(
            each.seeds() for each in steps if not isinstance(each, combine.Interleave)
        )

    def _then(self, step: Step, name: Any = None) -> Dataset:
        _check_name(name)
        step = step.on(self._step)
        has_mark = any(map(is_marked, step.functions()))
        if has_mark and isinstance(step, values.Call | batches.Bucket) and self._step.spec is not None:
            from tfrio._plan.marked import compiled

            step = compiled(step)
        return Dataset(step, self)

    # Running

    def __iter__(self) -> Iterator:
        """Starts a pass over the next epoch, and returns its `Iterator`."""
        return Iterator(self._step, self._epochs, self._prepare_pass())

    def _prepare_pass(self) -> int | None:
        """Checks that shares will not overlap. Under `distribute`, gives the length that every rank reaches."""
        check_shares(self._step)
        for seed in (seed for step in self._step.walk() for seed in step.seeds()):
            seed.has_served = True
        if not is_distributed(self._step):
            return None
        size = size_of(edited(self._step, _as_last_rank), count_unasked)
        size = self.cardinality() if size < 0 else size
        return size if size >= 0 else None

    def as_numpy_iterator(self) -> Iterator:
        """Returns an `Iterator` over the next epoch, as `iter(dataset)` does."""
        return iter(self)

    def set_epoch(self, epoch: int) -> None:
        """Makes every later pass this epoch, until the next call.

        Until it is called, each pass is a new epoch, with its own shuffles and random numbers.

        Args:
            epoch: The number of the epoch, from 0.
        """
        self._epochs.pin(integer("epoch", epoch, 0))

    def explain(self) -> str:
        """Prints and returns the steps as written, and then in running order, each marked `native` or `python`."""
        lowering = Lowering(self._step, {}, Planner())
        threads = f"on {lowering.threads} thread{'s' * (lowering.threads != 1)}"
        text = "\n".join([f"written {as_written(self._step)}", *as_it_runs(lowering.steps), threads])
        print(text)
        return _Printed(text)

    def count(self) -> int:
        """Returns the number of elements, and reads the data if it must.

        The result is remembered until a file changes. Records are counted by their headers where that is enough, and
        one with damaged data then counts too.

        Raises:
            InvalidArgumentError: The dataset is endless.
        """
        size = size_of(self._step, count_records)
        if size == INFINITE_CARDINALITY:
            raise InvalidArgumentError("the dataset is endless")
        if size == UNKNOWN_CARDINALITY:
            # What a function opens or yields has no stamp to tell of a change.
            opaque = any(isinstance(step, combine.Interleave | sources.Generated) for step in self._step.walk())
            size = UNKNOWN_CARDINALITY if opaque else self.cardinality()
        if size == UNKNOWN_CARDINALITY:
            stamps, size = self._stamps(), Iterator(self._step, self._epochs.copy())._count()
            self._counted = size, stamps
        return size

    def _stamps(self) -> list[Any]:
        return [file.stamp() for step in self._step.walk() for source in step.sources() for file in source.files]

    def cardinality(self) -> int:
        """Returns the number of elements if that is known without reading.

        Otherwise it returns `UNKNOWN_CARDINALITY`, or `INFINITE_CARDINALITY` for an endless dataset.
        """
        if self._counted is not None and self._counted[1] == self._stamps():
            return self._counted[0]
        return size_of(self._step, counted_before)

    def __len__(self) -> int:
        """Returns the number of elements, where it is known or the files are local and either plain or indexed.

        Raises:
            TypeError: The dataset is endless, or its length takes a pass to find. `count` makes that pass.
        """
        size = self.cardinality()
        size = size_of(self._step, count_unasked) if size == UNKNOWN_CARDINALITY else size
        if size == INFINITE_CARDINALITY:
            raise TypeError("the dataset is endless, so it has no len() and no count()")
        if size == UNKNOWN_CARDINALITY:
            raise TypeError(
                "the length is not known without reading the data, as after a filter, for a compressed file that has "
                "no index yet, or for a damaged file; call count()"
            )
        return size

    def __bool__(self) -> bool:
        return True

    @property
    def element_spec(self) -> Any:
        """The structure of the elements, with an `ArraySpec` for each array.

        After a `map` of plain Python, the first element is computed to find it out.
        """
        if self._step.spec is not None:
            return self._step.spec
        with Iterator(self._step) as elements:
            for element in elements:
                return nest.map_leaves(ArraySpec.like, element)
        raise InvalidArgumentError("the dataset is empty, so its elements' structure is unknown")

    def __repr__(self) -> str:
        return f"<tfrio.Dataset {as_written(self._step)}>"

    # Sources

    @staticmethod
    def from_tensor_slices(tensors: Any, name: str | None = None) -> Dataset:
        """Makes a dataset with an element for each row of some arrays.

        Args:
            tensors: An array, or a dict or tuple of arrays whose first axes are equally long.
            name: It has no effect.
        """
        _check_name(name)
        count_rows(arrays := as_arrays(tensors))
        return Dataset(sources.Slices(arrays))

    @staticmethod
    def from_tensors(tensors: Any, name: str | None = None) -> Dataset:
        """Makes a dataset of one element.

        Args:
            tensors: The element, which is an array, or a dict or tuple of arrays.
            name: It has no effect.
        """
        _check_name(name)
        return Dataset(sources.Whole(as_arrays(tensors)))

    @staticmethod
    def range(*bounds: int, output_type: Any = int64, name: str | None = None) -> Dataset:
        """Makes a dataset of the numbers of Python's `range(*bounds)`.

        Args:
            *bounds: A stop, or a start, a stop and perhaps a step.
            output_type: A dtype of integers or floats, which must be able to hold the numbers.
            name: It has no effect.
        """
        _check_name(name)
        numbers = builtins.range(*(integer("a bound", bound) for bound in bounds))
        if (dtype := as_dtype(output_type)).kind not in "iuf":
            raise TypeError(f"output_type must be a type of integers or floats, not {dtype_name(dtype)}")
        converted(as_array([*numbers[:2], *numbers[-2:]]), dtype)  # which refuses what would wrap or merge
        return Dataset(sources.Range(numbers, dtype))

    @staticmethod
    def from_generator(generator: Callable[..., Iterable[Any]], *, args: Sequence[Any] = ()) -> Dataset:
        """Makes a dataset of what `generator(*args)` yields. A pass over it has no state that could be saved.

        Args:
            generator: A function that returns an iterable. It is called anew for each pass.
            args: The arguments of that function.
        """
        return Dataset(sources.Generated(functools.partial(function("generator", generator), *in_order("args", args))))

    @staticmethod
    def list_files(
        file_pattern: Any,
        shuffle: bool | None = None,
        seed: int | None = None,
        name: str | None = None,
        *,
        storage_options: Mapping[str, Any] | None = None,
    ) -> Dataset:
        """Makes a dataset of the names of the files that match, as `bytes`.

        Args:
            file_pattern: A pattern or a list of them. A pattern that matches nothing is an error.
            shuffle: The names are shuffled anew for each pass, unless this is `False`. They are then sorted.
            seed: The seed of the shuffle.
            name: It has no effect.
            storage_options: The arguments for fsspec, where a name is a URL.
        """
        _check_name(name)
        source = FileSet.matching(file_pattern, storage_options)
        names = Dataset(sources.Slices(as_array([os.fsencode(file.location) for file in source.files]), source=source))
        shuffled = names.shuffle(len(source.files), seed)
        return shuffled if optional_flag("shuffle", shuffle, True) else names

    @staticmethod
    def zip(*args: Any, datasets: Any = None, name: str | None = None) -> Dataset:
        """Makes a dataset that takes one element from each of several, until the shortest ends.

        An element that is skipped under `on_error="skip"` takes its partners with it, so that inputs keep their labels.
        Where the number of lost elements is unknown, as for a missing file, that is an error.

        Args:
            *args: Several datasets, or one tuple or dict of them. The elements have the same structure.
            datasets: The tuple or dict, if it is not given by position.
            name: It has no effect.
        """
        _check_name(name)
        if args and datasets is not None:
            raise TypeError("give zip its datasets by position or as `datasets`, not both")
        structure = datasets if datasets is not None else args[0] if len(args) == 1 else args
        structure = tuple(structure) if isinstance(structure, list) else structure
        parts = _datasets(nest.leaves(structure))
        return Dataset(
            combine.Zip(nest.map_leaves(lambda _: None, structure)).on(*(part._step for part in parts)), *parts
        )

    @staticmethod
    def sample_from_datasets(
        datasets: Sequence[Dataset],
        weights: Sequence[float] | None = None,
        seed: int | None = None,
        stop_on_empty_dataset: bool = False,
        rerandomize_each_iteration: bool | None = None,
    ) -> Dataset:
        """Makes a dataset that takes each element from one of several, chosen at random.

        Args:
            datasets: The datasets to choose from.
            weights: A weight for each dataset. They need not add up to 1, and are equal by default.
            seed: The seed of the choices.
            stop_on_empty_dataset: Whether to end when a dataset runs out, and not go on with the others.
            rerandomize_each_iteration: The choices are new each epoch, unless this is `False`.
        """
        parts = _datasets(in_order("datasets", datasets))
        given = [1] * len(parts) if weights is None else in_order("weights", weights)
        if any(isinstance(weight, str | bytes) for weight in given):
            raise TypeError(f"weights must be numbers, not {weights!r}")
        shares = tuple(map(float, given))
        if len(shares) != len(parts) or not all(0 <= share < math.inf for share in shares) or not any(shares):
            raise InvalidArgumentError(
                f"weights must be {len(parts)} numbers, none negative and not all 0, not {weights}"
            )
        again = optional_flag("rerandomize_each_iteration", rerandomize_each_iteration, True)
        step = combine.Sample(shares, Seed(seed), again, flag("stop_on_empty_dataset", stop_on_empty_dataset))
        return Dataset(step.on(*(part._step for part in parts)), *parts)

    def concatenate(self, dataset: Dataset, name: str | None = None) -> Dataset:
        """Gives this dataset's elements, and then those of another.

        Args:
            dataset: The dataset that comes second.
            name: It has no effect.
        """
        _check_name(name)
        return Dataset(combine.Concatenate().on(self._step, _datasets([dataset])[0]._step), self, dataset)

    # Values

    def parse(
        self,
        features: Mapping[Any, Any] | None = None,
        sequence_features: Mapping[Any, Any] | None = None,
        *,
        max_batch_bytes: int = MAX_BATCH_BYTES,
        max_nesting: int = MAX_NESTING,
    ) -> Dataset:
        """Parses each record, or each batch of records, into a dict of arrays.

        A spec is a dict that has a feature spec, such as `FixedLenFeature`, for each key. TensorFlow's own spec objects
        work too. Features that the spec does not name are passed over. With no spec, one is inferred from a sample, and
        a later record that has a new key is an error.

        A record that has no features, but has fields that an Example lacks, is another type of message. That is an
        error under any spec.

        Args:
            features: The spec of an Example, or of the context of a SequenceExample. A context takes neither
                `FixedLenSequenceFeature` nor `SparseFeature`.
            sequence_features: The spec of a SequenceExample's feature lists, which arrive in the same dict. It takes
                `FixedLenSequenceFeature`, `VarLenFeature`, `RaggedFeature` and the specs that decode. Each result has
                one more axis, for the steps.
            max_batch_bytes: The most bytes that one array may take. The default is 4 GiB.
            max_nesting: How deeply unknown protobuf groups may be nested. The default is 100.
        """
        inferred = features is None and sequence_features is None
        if inferred:
            from tfrio._read.inference import infer_from

            features = infer_from(self._step)
        schema = Schema.of(features, sequence_features, max_batch_bytes, max_nesting)
        return self._then(
            values.Parse(replace(schema, exhaustive=inferred), (_specs(features), _specs(sequence_features)))
        )

    def map(
        self,
        map_func: Function,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
        *,
        with_rng: bool = False,
        seed: int | None = None,
    ) -> Dataset:
        """Replaces each element by what a function makes of it, and keeps the order.

        Args:
            map_func: The function. A plain one runs as Python, and one that `tfrio.jit` has marked runs natively.
            num_parallel_calls: The number of threads that call a plain function, or `AUTOTUNE`.
            deterministic: It has no effect, since the order is always kept.
            name: It has no effect.
            with_rng: Whether to pass a `numpy.random.Generator` as the last argument. Its numbers follow from the seed,
                the epoch and the record, so a resumed pass draws the same ones.
            seed: The seed for `with_rng`, which is 0 by default.
        """
        threads = _parallel_calls(num_parallel_calls, deterministic)
        if not flag("with_rng", with_rng) and seed is not None:
            raise InvalidArgumentError("seed has no effect without with_rng=True")
        own = Seed(0 if seed is None else seed) if with_rng else None
        return self._then(values.Map(function("map_func", map_func), threads, own), name)

    def filter(self, predicate: Function, name: str | None = None) -> Dataset:
        """Keeps the elements that pass a test.

        Args:
            predicate: A function, plain or marked by `tfrio.jit`, that returns true for an element to keep.
            name: It has no effect.
        """
        return self._then(values.Filter(function("predicate", predicate)), name)

    def take_while(self, predicate: Function, name: str | None = None) -> Dataset:
        """Keeps the elements before the first that fails a test.

        Args:
            predicate: A function, plain or marked by `tfrio.jit`, that returns false for the element to stop at.
            name: It has no effect.
        """
        return self._then(values.TakeWhile(function("predicate", predicate)), name)

    def cast(self, dtypes: Mapping[Any, Any]) -> Dataset:
        """Changes the dtypes of arrays.

        Floats are truncated when they become integers. A value that overflows its new dtype is an error.

        Args:
            dtypes: The new dtypes, such as `{"label": tfrio.float32, tfrio.int64: tfrio.int32}`. A key that is a string
                names one feature. A key that is a dtype stands for all other arrays of that dtype.
        """
        if not isinstance(dtypes, Mapping):
            raise TypeError(f'cast takes a dict, such as {{"label": tfrio.int32}}, not {dtypes!r}')
        by_key = {key: as_dtype(dtype) for key, dtype in dtypes.items() if isinstance(key, str | bytes)}
        by_dtype = {as_dtype(key): as_dtype(dtype) for key, dtype in dtypes.items() if not isinstance(key, str | bytes)}
        return self._then(kernels.Cast(by_key, by_dtype))

    def stack(self, groups: Mapping[Any, Iterable[Any]]) -> Dataset:
        """Replaces a group of keys by one array with their values side by side, which is `[B, total]` in a batch.

        Args:
            groups: For each new key, the keys that it replaces, such as `{"dense": ["age", "price"]}`. The arrays of a
                group must be dense and of one dtype.
        """
        if not isinstance(groups, Mapping):
            raise TypeError(f'stack takes a dict, such as {{"dense": ["a", "b"]}}, not {groups!r}')
        members = {
            name: (keys,) if isinstance(keys, str | bytes) else tuple(in_order(f"the keys of {name!r}", keys))
            for name, keys in groups.items()
        }
        if not all(members.values()):
            raise InvalidArgumentError("each group of stack needs at least one key")
        return self._then(kernels.Stack(members))

    def enumerate(self, start: int = 0, name: str | None = None) -> Dataset:
        """Gives pairs of a running number and an element.

        Args:
            start: The first number.
            name: It has no effect.
        """
        return self._then(combine.Enumerate(integer("start", start)), name)

    def apply(self, transformation_func: Callable[[Dataset], T]) -> T:
        """Returns `transformation_func(dataset)`, so that your own steps fit into a chain of calls.

        Args:
            transformation_func: A function that takes this dataset.
        """
        return transformation_func(self)

    # Batches

    def batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Stacks consecutive elements along a new first axis.

        Parsed records give what `parse_example` gives. Other dense arrays must agree in shape; `padded_batch` and
        `ragged_batch` take those that do not.

        Python values of different types are batched in a type that holds them all, or are refused. Integers stay
        integers, so a batch that has one of `2**63` or more is uint64.

        Args:
            batch_size: The number of elements in a batch.
            drop_remainder: Whether to leave out a last batch that is not full.
            num_parallel_calls: It has no effect. The dataset's `threads` sets the speed.
            deterministic: It has no effect, since the order is always kept.
            name: It has no effect.
        """
        _parallel_calls(num_parallel_calls, deterministic)
        return self._batch(batch_size, drop_remainder, Batching(), name)

    def padded_batch(
        self,
        batch_size: int,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: bool = False,
        name: str | None = None,
        *,
        pad_to_multiple_of: Any = None,
        truncate: bool = False,
        with_lengths: bool = False,
    ) -> Dataset:
        """Stacks consecutive elements, and pads each axis at its end so that they agree in shape.

        `padded_shapes`, `padding_values` and `pad_to_multiple_of` follow the structure of the elements, and a dict may
        name only some keys.

        Args:
            batch_size: The number of elements in a batch.
            padded_shapes: A size for each axis, where `None` or -1 stands for the longest in the batch. An element that
                is longer than a given size is a `DataLossError`.
            padding_values: What to pad with, which is zero or `b""` by default. A single value serves all arrays of its
                sort, numbers or strings, and must serve at least one. A value that its array's dtype cannot hold is an
                error.
            drop_remainder: Whether to leave out a last batch that is not full.
            name: It has no effect.
            pad_to_multiple_of: Rounds the axes that may vary up to a multiple of this. After a `map`, those are the
                `None`s of `padded_shapes`, or else the first axis, and from rank 3 the second too.
            truncate: Whether to cut longer elements to `padded_shapes`, which must then be given.
            with_lengths: Whether to add the sizes before padding and after truncation, as int64. Each padded list gets
                `"<key>_length"` of shape `[B]`, and each padded image or array gets `"<key>_shape"` of shape
                `[B, rank]`. After a `map`, an array of rank 1 counts as a list.
        """
        how = _padding(padded_shapes, padding_values, pad_to_multiple_of, truncate, with_lengths)
        return self._batch(batch_size, drop_remainder, how, name)

    def ragged_batch(
        self, batch_size: int, drop_remainder: bool = False, row_splits_dtype: Any = int64, name: str | None = None
    ) -> Dataset:
        """Stacks consecutive elements, and makes a `RaggedArray` of each array whose shape may vary.

        Args:
            batch_size: The number of elements in a batch.
            drop_remainder: Whether to leave out a last batch that is not full.
            row_splits_dtype: The dtype of the row splits, which is int32 or int64.
            name: It has no effect.
        """
        splits = choice("row_splits_dtype", dtype_name(as_dtype(row_splits_dtype)), "int32", "int64")
        return self._batch(batch_size, drop_remainder, Batching("ragged", row_splits_dtype=splits), name)

    def _batch(self, batch_size: int, drop_remainder: bool, how: Batching, name: Any) -> Dataset:
        step = batches.Batch(how, flag("drop_remainder", drop_remainder), integer("batch_size", batch_size, 1))
        return self._then(step, name)

    def bucket_by_sequence_length(
        self,
        element_length_func: Function | str | bytes,
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int],
        padded_shapes: Any = None,
        padding_values: Any = None,
        pad_to_bucket_boundary: bool = False,
        no_padding: bool = False,
        drop_remainder: bool = False,
        name: str | None = None,
        *,
        pad_to_multiple_of: Any = None,
        truncate: bool = False,
        with_lengths: bool = False,
    ) -> Dataset:
        """Makes padded batches of elements that are of similar length.

        Args:
            element_length_func: A function that returns an element's length, or the key of a feature. A key runs
                natively, and measures the feature's first axis that may vary.
            bucket_boundaries: The rising lengths that divide the buckets. A length at a boundary goes to the upper
                bucket.
            bucket_batch_sizes: The batch size of each bucket, so one number more than there are boundaries.
            padded_shapes: The sizes to pad to, as in `padded_batch`.
            padding_values: What to pad with, as in `padded_batch`.
            pad_to_bucket_boundary: Whether to pad to one less than the bucket's upper boundary, and not to the longest
                in the batch.
            no_padding: Whether to stack the elements as `batch` does. The options for padding are then an error.
            drop_remainder: Whether to leave out each bucket's last batch if it is not full.
            name: It has no effect.
            pad_to_multiple_of: Rounds up the axes that may vary, as in `padded_batch`.
            truncate: Whether to cut longer elements, as in `padded_batch`.
            with_lengths: Whether to add the sizes before padding, as in `padded_batch`.
        """
        boundaries = tuple(
            integer("a boundary", boundary, 0) for boundary in in_order("bucket_boundaries", bucket_boundaries)
        )
        sizes = tuple(integer("a batch size", size, 1) for size in in_order("bucket_batch_sizes", bucket_batch_sizes))
        if len(sizes) != len(boundaries) + 1 or list(boundaries) != sorted(boundaries):
            raise InvalidArgumentError("bucket_boundaries must rise, and bucket_batch_sizes must have one entry more")
        if (to_boundary := flag("pad_to_bucket_boundary", pad_to_bucket_boundary)) and not boundaries:
            raise InvalidArgumentError("pad_to_bucket_boundary needs at least one boundary")
        how = _padding(padded_shapes, padding_values, pad_to_multiple_of, truncate, with_lengths, to_boundary)
        if flag("no_padding", no_padding) and (to_boundary or how.describe()):
            raise InvalidArgumentError("with no_padding=True, the options for padding have no effect")
        options = flag("drop_remainder", drop_remainder), element_length_func, boundaries, sizes, to_boundary
        return self._then(batches.Bucket(Batching() if no_padding else how, *options), name)

    def group_by_window(
        self,
        key_func: Function,
        reduce_func: Callable[[Any, Dataset], Dataset],
        window_size: int | None = None,
        window_size_func: Function | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Gathers elements into a window for each key, and gives what a function makes of each full or last window.

        Args:
            key_func: A function that returns an element's key.
            reduce_func: A function that takes a key and a dataset of the window's elements, and returns a dataset.
            window_size: The number of elements in a full window.
            window_size_func: A function that returns that number for a key. Give either this or `window_size`.
            name: It has no effect.
        """
        if (window_size is None) == (window_size_func is None):
            raise InvalidArgumentError("give either window_size or window_size_func")
        size = (
            integer("window_size", window_size, 1)
            if window_size_func is None
            else function("window_size_func", window_size_func)
        )
        windows = self._then(batches.Windows(function("key_func", key_func), size), name)
        reduce = functools.partial(_reduce_window, function("reduce_func", reduce_func))
        return windows.flat_map(functools.update_wrapper(reduce, reduce_func, ["__name__"], []))

    def unbatch(self, name: str | None = None) -> Dataset:
        """Makes an element of each row of each element. All its arrays must have the same first size.

        Args:
            name: It has no effect.
        """
        return self._then(combine.Unbatch(), name)

    def pack(
        self,
        lengths: int | Mapping[Any, int],
        *,
        split: bool = False,
        truncate: bool = False,
        open_rows: int = 64,
        padding_values: Any = None,
    ) -> Dataset:
        """Fills rows of a fixed length with the lists of several elements.

        The elements must be dicts with a list under every key, which is an array of rank 1 or more or a
        `VarLenFeature`. Each key gains two int32 arrays. `"<key>_segment_ids"` counts the elements of a row from 1, and
        `"<key>_positions"` counts from 0 within each. Both are 0 in the padding. An element whose lists are all empty
        takes no segment.

        Args:
            lengths: The length of a row, or a dict with one for each key.
            split: Whether to join the elements in order and cut them where rows end, so that only the last row has
                padding. All keys then need one length, and an element's lists must be equally long.
            truncate: Whether to cut an element that is longer than a row. Without this or `split`, it is an error.
            open_rows: How many rows are filled at a time. An element goes whole to the first that it fits. If it fits
                none, the oldest row is given out.
            padding_values: What to pad with, as one value or a dict of them. The default is zero or `b""`.
        """
        by_key = {key: _row_length(own) for key, own in lengths.items()} if isinstance(lengths, Mapping) else None
        if flag("split", split) and flag("truncate", truncate):
            raise InvalidArgumentError("truncate has no effect with split=True, which loses nothing")
        if split and by_key and len(set(by_key.values())) > 1:
            raise InvalidArgumentError(f"with split=True all keys must have one length, not {by_key}")
        options = bool(split), flag("truncate", truncate), integer("open_rows", open_rows, 1), padding_values
        return self._then(packing.Pack(_row_length(lengths) if by_key is None else by_key, *options))

    # Order

    def shuffle(
        self,
        buffer_size: int,
        seed: int | None = None,
        reshuffle_each_iteration: bool | None = True,
        name: str | None = None,
    ) -> Dataset:
        """Shuffles the elements by drawing each one at random from a buffer.

        Args:
            buffer_size: The number of elements in the buffer. `UNKNOWN_CARDINALITY` buffers them all.
            seed: With a seed, every run of the program has the same orders.
            reshuffle_each_iteration: Whether each epoch has a new order.
            name: It has no effect.
        """
        size = ENDLESS if buffer_size == UNKNOWN_CARDINALITY else integer("buffer_size", buffer_size, 1)
        again = optional_flag("reshuffle_each_iteration", reshuffle_each_iteration, True)
        return self._then(order.Shuffle(size, Seed.of(seed), again), name)

    def global_shuffle(
        self, seed: int | None = None, block_size: int = 1, *, reshuffle_each_iteration: bool = True
    ) -> Dataset:
        """Reads all the records in a random order, with no buffer.

        It must come straight after `TFRecordDataset` or `TFDSDataset`, or after steps such as `parse` and `map` that
        keep each record in its place. It needs the files' indexes, and builds those that are not saved.

        Args:
            seed: With a seed, every run of the program has the same orders.
            block_size: The number of neighbouring records that move together. Longer runs are read much faster from
                object stores, spinning disks and compressed files.
            reshuffle_each_iteration: Whether each epoch has a new order. Turn it off to split the records with `take`
                and `skip`.
        """
        again = flag("reshuffle_each_iteration", reshuffle_each_iteration)
        options = Seed(seed), integer("block_size", block_size, 1), again
        *_, records = steps = self._step.walk()[::-1]
        for step in steps:
            if step is records and type(records) is sources.Records:
                break
            if not (step.is_one_to_one or isinstance(step, values.Parse | kernels.Kernel | order.IgnoreErrors)):
                raise InvalidArgumentError(
                    f"global_shuffle must come straight after TFRecordDataset, not after {step.describe()}"
                )
        permuted = sources.Permuted(records.sources()[0], 1, *options)
        shuffled = Dataset(edited(self._step, lambda step: step if step.inputs else permuted), self)
        shuffled._is_random = True
        return shuffled

    def repeat(self, count: int | None = None, name: str | None = None) -> Dataset:
        """Gives the elements several times over. Each pass is a new epoch.

        Args:
            count: The number of passes. `None` or a negative number repeats endlessly.
            name: It has no effect.
        """
        return self._then(order.Repeat(ENDLESS if count is None or integer("count", count) < 0 else int(count)), name)

    def take(self, count: int, name: str | None = None) -> Dataset:
        """Keeps only the first elements.

        Args:
            count: How many to keep. A negative number keeps them all.
            name: It has no effect.
        """
        count = integer("count", count)
        taken = self._then(order.Take(count, take=ENDLESS if count < 0 else count), name)
        if count == 1 and (is_sharded_at_random(self._step) or is_distributed(self._step)):
            taken._epochs = taken._epochs.copy()  # a look that one rank takes must leave it in step
        return taken

    def skip(self, count: int, name: str | None = None) -> Dataset:
        """Leaves out the first elements.

        Args:
            count: How many to leave out. A negative number leaves them all out.
            name: It has no effect.
        """
        count = integer("count", count)
        return self._then(order.Skip(count, take=0) if count < 0 else order.Skip(count, skip=count), name)

    def shard(self, num_shards: int, index: int, name: str | None = None) -> Dataset:
        """Keeps element `index` and every `num_shards`th after it.

        An earlier step that was given no seed takes a fixed one, so that every process divides the same order.

        Args:
            num_shards: The number of shares.
            index: The share to keep, from 0.
            name: It has no effect.
        """
        count, first = share("num_shards", num_shards, "index", index)
        shard = self._then(order.Shard(skip=first, period=count), name)
        if count > 1:
            _fix_seeds(self._step)
            shard._epochs = self._epochs.of_shard((count, first)) if self._is_random else shard._epochs
        return shard

    def distribute(
        self, rank: int | None = None, world_size: int | None = None, remainder: str = "drop", *, block_size: int = 1
    ) -> Dataset:
        """Keeps one rank's share of the elements, for training in several processes.

        Straight after `TFRecordDataset`, a share is one contiguous range of records. After a step that orders them, or
        with a `block_size`, the ranks take elements in turn. An earlier shuffle or `sample_from_datasets` must have a
        seed.

        If `rank` and `world_size` are both left out, they come from `torch.distributed`, JAX or the launcher's
        environment variables. If none of those answers, the process is alone.

        A pass moves on to the next epoch only once it has ended or given nine tenths of its elements. A loop that stops
        earlier must call `set_epoch`.

        Args:
            rank: This process's number, from 0.
            world_size: The number of processes.
            remainder: What becomes of the elements that do not divide evenly. `"drop"` leaves them out. `"pad"` keeps
                them and repeats some, which parsed elements mark with a boolean `"_padding"`. `"uneven"` gives them to
                the first ranks.
            block_size: The number of neighbouring elements that a rank takes in its turn. The last runs are shorter.
        """
        found = find_rank() if rank is None and world_size is None else None
        rank, world_size = found or (rank, world_size)
        world_size, rank = share("world_size", world_size, "rank", rank)
        for step in self._step.walk():
            if isinstance(step, order.Shuffle | sources.Permuted | combine.Sample) and not step.seed.given:
                raise InvalidArgumentError(
                    f"{step.describe()} needs a seed before distribute, or the ranks' shares would overlap"
                )
        if world_size > 1:
            _fix_seeds(self._step)
        remainder, block = choice("remainder", remainder, "drop", "pad", "uneven"), integer("block_size", block_size, 1)
        dealt = self._then(order.Distribute(rank, world_size, remainder, found, block=block))
        dealt._epochs = dealt._epochs.for_ranks()
        return dealt

    def interleave(
        self,
        map_func: Function,
        cycle_length: int | None = None,
        block_length: int | None = None,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Makes a dataset of each element, and takes elements from several of those in turn.

        Args:
            map_func: A function that returns a dataset for an element. If it opens record files for a `parse` or a
                marked function, it is called ahead of your loop and on another thread.
            cycle_length: The number of datasets that take turns. `None` and `AUTOTUNE` mean 4, on any machine.
            block_length: The number of elements that each gives in its turn, which is 1 by default.
            num_parallel_calls: It has no effect, nor has an inner dataset's `threads`. They share this one's.
            deterministic: It has no effect, since the order is always kept.
            name: It has no effect.
        """
        _parallel_calls(num_parallel_calls, deterministic)
        cycle = tunable("cycle_length", cycle_length) or AUTOTUNE
        block = 1 if block_length is None else integer("block_length", block_length, 1)
        cycle = DEFAULT_CYCLE_LENGTH if cycle == AUTOTUNE else cycle
        _check_name(name)
        return Dataset(interleaved(self._step, function("map_func", map_func), cycle, block), self)

    def flat_map(self, map_func: Function, name: str | None = None) -> Dataset:
        """Makes a dataset of each element, and gives their elements one dataset after another.

        Args:
            map_func: A function that returns a dataset for an element. It is called as in `interleave`.
            name: It has no effect.
        """
        return self.interleave(map_func, 1, name=name)

    def cache(self, filename: Any = "", name: str | None = None) -> Dataset:
        """Keeps the first whole pass, in memory or in a local file, and gives it again in later passes.

        Those passes repeat the first one's order and random numbers, so shuffle and augment after the cache.

        A file appears only when a pass has ended. It serves later runs too, but only those with the same steps, files,
        seeds, code and captured values. An earlier step that was given no seed takes a fixed one. tfrio cannot see a
        change in a file that your own code opens, and it never deletes an old cache.

        Args:
            filename: The start of the file's path. If it is empty, the elements are kept in memory.
            name: It has no effect.
        """
        if filename is None or not (prefix := as_name(filename)):
            return self._then(caching.Cache(), name)
        from tfrio._read.disk_cache import CacheFile

        if is_url(prefix):
            raise InvalidArgumentError(f"a cache must be a local file, not {shown(prefix)!r}")
        if self._step.marks_padding and not any(isinstance(step, values.Parse) for step in self._step.walk()):
            raise InvalidArgumentError(
                'a record on disk would lose the mark of remainder="pad"; parse before the cache'
            )
        files = (file for step in self._step.walk() for source in step.sources() for file in source.files)
        if pipe := next((file for file in files if file.is_pipe), None):
            raise InvalidArgumentError(f"{pipe.name}: no later run could tell that a cache is of this pipe", pipe.name)
        _fix_seeds(self._step, every=True, first=zlib.crc32(os.fsencode(os.path.basename(prefix))))
        return self._then(caching.DiskCache(CacheFile(prefix), is_pure=True), name)

    def prefetch(self, buffer_size: int | None = AUTOTUNE, name: str | None = None) -> Dataset:
        """Runs the Python steps before it on a thread of their own. Native steps run ahead without it.

        Args:
            buffer_size: How many elements may be ready ahead. `AUTOTUNE` and `None` mean 2.
            name: It has no effect.
        """
        automatic = buffer_size is None or buffer_size == AUTOTUNE
        return self._then(order.Prefetch(2 if automatic else integer("buffer_size", buffer_size, 0)), name)

    def ignore_errors(self, log_warning: bool = False, name: str | None = None) -> Dataset:
        """Drops the elements that fail in an earlier step, warns of them, and lists them in the iterator's `skipped`.

        Some faults show only when elements are grouped, and are not traced to one record. Unequal shapes in a `batch`
        straight after `parse` are still an error. So is an exception from the function of `bucket_by_sequence_length`,
        or from `key_func` of `group_by_window`. In a batch after a `map` or `filter`, unequal shapes or a row longer
        than `padded_shapes` drop the whole batch.

        Args:
            log_warning: It has no effect, since there is always a warning.
            name: It has no effect.
        """
        flag("log_warning", log_warning)
        return self._then(order.IgnoreErrors(), name)

    # Frameworks, each imported on use

    def to_torch(self, *, pin_memory: bool = False) -> Any:
        """Returns a `tfrio.torch.TorchDataset`, which is a torch `IterableDataset` of the elements as tensors.

        Args:
            pin_memory: Whether to copy each tensor to page-locked memory. Under a `DataLoader`, use the loader's own
                `pin_memory` instead.
        """
        return adapter("torch").TorchDataset(self, pin_memory=pin_memory)

    def to_tensorflow(self, *, label: Any = None, output_signature: Any = None) -> Any:
        """Returns a `tf.data.Dataset` of the same elements.

        It runs in this process, and TensorFlow can neither serialize nor checkpoint it.

        Args:
            label: A key to take out of each dict, which gives pairs of the other features and that value.
            output_signature: The elements' `tf.TypeSpec`s. Without it, only dtypes and ranks are known after a `map` of
                plain Python.
        """
        return adapter("_interop.tensorflow").to_tensorflow(self, label=label, output_signature=output_signature)

    def to_arrow(self, *, batch_size: int | None = None, text: Iterable[Any] = ()) -> Any:
        """Returns a stream of Arrow record batches, which pyarrow, Polars and DuckDB read as a table.

        A dataset of records is parsed with an inferred spec, and one that is not batched is batched. Each scan reads
        the files again, and none moves the epoch. The stream also has `schema` and `to_reader()`, and iterates over
        `pyarrow.RecordBatch`es.

        Args:
            batch_size: The number of rows in a batch, which by default come to about 8 MiB of records. A dataset that
                is batched already takes none.
            text: The keys whose strings are UTF-8 text. Other strings are binary.
        """
        check_shares(self._step)
        return adapter("_interop.arrow").to_arrow(self, batch_size=batch_size, text=text)


class _Printed(str):
    """Text that an interactive prompt does not show a second time."""

    def __repr__(self) -> str:
        return ""


def _datasets(datasets: Iterable[Any]) -> list[Dataset]:
    parts = list(datasets)
    if not parts or not all(isinstance(part, Dataset) for part in parts):
        raise TypeError(f"expected one or more tfrio datasets, not {parts!r}")
    return parts


def _row_length(length: Any) -> int:
    if (checked := integer("a length", length, 1)) >= 2**31:
        raise InvalidArgumentError(f"positions are int32, so a row cannot have the length {checked}")
    return checked


def _specs(features: Mapping[Any, Any] | None) -> dict[Any, Any]:
    return {key: own_spec(feature) for key, feature in (features or {}).items()}


def _as_last_rank(step: Step) -> Step:
    """The last rank's share is the smallest."""
    return replace(step, rank=step.world_size - 1) if isinstance(step, order.Distribute) else step


def _check_name(name: Any) -> None:
    """It has no effect, so neither would an argument that landed in its place."""
    if not isinstance(name, str | bytes | None):
        raise TypeError(f"name must be a string, not {name!r}; is there an argument too many?")


def _parallel_calls(num_parallel_calls: Any, deterministic: Any) -> int | None:
    optional_flag("deterministic", deterministic, True)
    return tunable("num_parallel_calls", num_parallel_calls)


def _padding(
    shapes: Any, fill: Any, multiples: Any, truncate: Any, with_lengths: Any, to_boundary: bool = False
) -> Batching:
    if flag("truncate", truncate) and shapes is None and not to_boundary:
        raise InvalidArgumentError("truncate has no effect without padded_shapes")
    return Batching("pad", shapes, fill, multiples, bool(truncate), flag("with_lengths", with_lengths))


def _fix_seeds(root: Step, *, every: bool = False, first: int = 0) -> None:
    """Gives every process the same value for each seed that was left out and that may decide what is in a share."""
    steps = list(root.walk())
    if not every and not (any(s.seeds() for s in steps if isinstance(s, values.Parse)) and any(map(chooses, steps))):
        steps = [step for step in steps if not isinstance(step, values.Parse)]
    left_out = [(step, seed) for step in steps for seed in step.seeds() if not seed.given]
    for number, (step, seed) in enumerate(left_out, first):
        seed.fix(number, not step.follows_epoch)


def _reduce_window(reduce: Callable[[Any, Dataset], Dataset], key: Any, items: list[Any]) -> Dataset:
    return reduce(key, Dataset.range(len(items)).map(items.__getitem__))
