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
    """An immutable, picklable description of elements and their order. Iterating it runs it."""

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
        """The same as `iter(dataset)`."""
        return iter(self)

    def set_epoch(self, epoch: int) -> None:
        """Makes every later pass this epoch, until the next call."""
        self._epochs.pin(integer("epoch", epoch, 0))

    def explain(self) -> str:
        """Prints, and returns, the steps as written, and then as they run, each marked native or Python."""
        lowering = Lowering(self._step, {}, Planner())
        threads = f"on {lowering.threads} thread{'s' * (lowering.threads != 1)}"
        text = "\n".join([f"written {as_written(self._step)}", *as_it_runs(lowering.steps), threads])
        print(text)
        return _Printed(text)

    def count(self) -> int:
        """The number of elements, by reading if nothing cheaper will do. It is remembered until a file changes."""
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
        """The number of elements if known without reading, else `UNKNOWN_CARDINALITY` or `INFINITE_CARDINALITY`."""
        if self._counted is not None and self._counted[1] == self._stamps():
            return self._counted[0]
        return size_of(self._step, counted_before)

    def __len__(self) -> int:
        size = self.cardinality()
        size = size_of(self._step, count_unasked) if size == UNKNOWN_CARDINALITY else size
        if size == INFINITE_CARDINALITY:
            raise TypeError("the dataset is endless, so it has no len() and no count()")
        if size == UNKNOWN_CARDINALITY:
            raise TypeError("the length is not known without reading the data, or a file is damaged; call count()")
        return size

    def __bool__(self) -> bool:
        return True

    @property
    def element_spec(self) -> Any:
        """The elements' structure, with an `ArraySpec` for each array. After a `map`, the first element tells."""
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
        """The rows of an array, or of a dict or tuple of arrays."""
        _check_name(name)
        count_rows(arrays := as_arrays(tensors))
        return Dataset(sources.Slices(arrays))

    @staticmethod
    def from_tensors(tensors: Any, name: str | None = None) -> Dataset:
        """One element."""
        _check_name(name)
        return Dataset(sources.Whole(as_arrays(tensors)))

    @staticmethod
    def range(*bounds: int, output_type: Any = int64, name: str | None = None) -> Dataset:
        """The numbers of `range(*bounds)`."""
        _check_name(name)
        numbers = builtins.range(*(integer("a bound", bound) for bound in bounds))
        if (dtype := as_dtype(output_type)).kind not in "iuf":
            raise TypeError(f"output_type must be a type of integers or floats, not {dtype_name(dtype)}")
        converted(as_array([*numbers[:2], *numbers[-2:]]), dtype)  # which refuses what would wrap or merge
        return Dataset(sources.Range(numbers, dtype))

    @staticmethod
    def from_generator(generator: Callable[..., Iterable[Any]], *, args: Sequence[Any] = ()) -> Dataset:
        """What `generator(*args)` yields. It is called anew for each pass, and has no state to save."""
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
        """The names that match, as `bytes`. They are shuffled anew for each pass unless `shuffle` is false."""
        _check_name(name)
        source = FileSet.matching(file_pattern, storage_options)
        names = Dataset(sources.Slices(as_array([os.fsencode(file.location) for file in source.files]), source=source))
        shuffled = names.shuffle(len(source.files), seed)
        return shuffled if optional_flag("shuffle", shuffle, True) else names

    @staticmethod
    def zip(*args: Any, datasets: Any = None, name: str | None = None) -> Dataset:
        """One element from each dataset of a tuple or dict, until the shortest ends."""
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
        """Each element from a dataset chosen by weight. The choices are new each epoch unless that is turned off."""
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
        """This dataset's elements, and then the other's."""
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
        """Parses each record, or batch of records, into a dict. With no spec, one is inferred from a sample."""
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
        """Calls a function for each element, on `num_parallel_calls` threads if given. The order is always kept.

        With `with_rng`, the last argument is a `numpy.random.Generator` that follows from seed, epoch and record.
        """
        threads = _parallel_calls(num_parallel_calls, deterministic)
        if not flag("with_rng", with_rng) and seed is not None:
            raise InvalidArgumentError("seed has no effect without with_rng=True")
        own = Seed(0 if seed is None else seed) if with_rng else None
        return self._then(values.Map(function("map_func", map_func), threads, own), name)

    def filter(self, predicate: Function, name: str | None = None) -> Dataset:
        """The elements for which `predicate` is true."""
        return self._then(values.Filter(function("predicate", predicate)), name)

    def take_while(self, predicate: Function, name: str | None = None) -> Dataset:
        """The elements before the first for which `predicate` is false."""
        return self._then(values.TakeWhile(function("predicate", predicate)), name)

    def cast(self, dtypes: Mapping[Any, Any]) -> Dataset:
        """Changes types, by key (a string) or by present dtype. A value that does not fit is an error."""
        if not isinstance(dtypes, Mapping):
            raise TypeError(f'cast takes a dict, such as {{"label": tfrio.int32}}, not {dtypes!r}')
        by_key = {key: as_dtype(dtype) for key, dtype in dtypes.items() if isinstance(key, str | bytes)}
        by_dtype = {as_dtype(key): as_dtype(dtype) for key, dtype in dtypes.items() if not isinstance(key, str | bytes)}
        return self._then(kernels.Cast(by_key, by_dtype))

    def stack(self, groups: Mapping[Any, Iterable[Any]]) -> Dataset:
        """Replaces each group of keys by one array that has their values side by side: `[B, total]` in a batch."""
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
        """Pairs of a running number and an element."""
        return self._then(combine.Enumerate(integer("start", start)), name)

    def apply(self, transformation_func: Callable[[Dataset], T]) -> T:
        """`transformation_func(self)`, for chaining."""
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
        """Stacks consecutive elements. Parsed records give what `parse_example` gives."""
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
        """Stacks consecutive elements, padding each axis to the longest, to a given size or to a multiple.

        Shapes, values and multiples may name only some keys. `with_lengths` adds `"<key>_length"` for each padded
        list and `"<key>_shape"` for each padded image or array.
        """
        how = _padding(padded_shapes, padding_values, pad_to_multiple_of, truncate, with_lengths)
        return self._batch(batch_size, drop_remainder, how, name)

    def ragged_batch(
        self, batch_size: int, drop_remainder: bool = False, row_splits_dtype: Any = int64, name: str | None = None
    ) -> Dataset:
        """Stacks consecutive elements. Arrays whose shape may vary become `RaggedArray`s."""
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
        """Padded batches of elements of similar length. Given a feature's key for the length, it runs natively."""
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
        """Gathers elements by key, and gives those of `reduce_func(key, window)` for each full or last window."""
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
        """The rows of each element."""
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
        """Fills rows of fixed `lengths` with the lists of several dicts, and adds their segment ids and positions.

        An element goes whole to the first of `open_rows` rows that it fits. With `split`, elements are joined in order
        and cut where rows end.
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
        """Draws each element from a buffer of the next `buffer_size`. `UNKNOWN_CARDINALITY` buffers them all."""
        size = ENDLESS if buffer_size == UNKNOWN_CARDINALITY else integer("buffer_size", buffer_size, 1)
        again = optional_flag("reshuffle_each_iteration", reshuffle_each_iteration, True)
        return self._then(order.Shuffle(size, Seed.of(seed), again), name)

    def global_shuffle(
        self, seed: int | None = None, block_size: int = 1, *, reshuffle_each_iteration: bool = True
    ) -> Dataset:
        """A permutation of all records. It moves runs of `block_size` records.

        It is new each epoch. Turn that off to split the records with `take` and `skip`.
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
        """`count` passes, or endlessly many. Each is a new epoch."""
        return self._then(order.Repeat(ENDLESS if count is None or integer("count", count) < 0 else int(count)), name)

    def take(self, count: int, name: str | None = None) -> Dataset:
        """The first `count` elements, or all if it is negative."""
        count = integer("count", count)
        taken = self._then(order.Take(count, take=ENDLESS if count < 0 else count), name)
        if count == 1 and (is_sharded_at_random(self._step) or is_distributed(self._step)):
            taken._epochs = taken._epochs.copy()  # a look that one rank takes must leave it in step
        return taken

    def skip(self, count: int, name: str | None = None) -> Dataset:
        """All but the first `count` elements, or none if it is negative."""
        count = integer("count", count)
        return self._then(order.Skip(count, take=0) if count < 0 else order.Skip(count, skip=count), name)

    def shard(self, num_shards: int, index: int, name: str | None = None) -> Dataset:
        """Element `index` and every `num_shards`th after it. Seeds before it that were left out take fixed values."""
        count, first = share("num_shards", num_shards, "index", index)
        shard = self._then(order.Shard(skip=first, period=count), name)
        if count > 1:
            _fix_seeds(self._step)
            shard._epochs = self._epochs.of_shard((count, first)) if self._is_random else shard._epochs
        return shard

    def distribute(
        self, rank: int | None = None, world_size: int | None = None, remainder: str = "drop", *, block_size: int = 1
    ) -> Dataset:
        """One rank's share. If the rank and the world's size are left out, torch, JAX and the launchers are asked.

        Elements that do not divide evenly are dropped, or repeated and marked as `"_padding"` (`"pad"`), or given to
        the first ranks (`"uneven"`). Ranks take runs of `block_size` elements in turn, and the last runs are shorter.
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
        """Makes a dataset of each element, and takes `block_length` elements from each of `cycle_length` in turn."""
        _parallel_calls(num_parallel_calls, deterministic)
        cycle = tunable("cycle_length", cycle_length) or AUTOTUNE
        block = 1 if block_length is None else integer("block_length", block_length, 1)
        cycle = DEFAULT_CYCLE_LENGTH if cycle == AUTOTUNE else cycle
        _check_name(name)
        return Dataset(interleaved(self._step, function("map_func", map_func), cycle, block), self)

    def flat_map(self, map_func: Function, name: str | None = None) -> Dataset:
        """Makes a dataset of each element, and gives their elements one dataset after another."""
        return self.interleave(map_func, 1, name=name)

    def cache(self, filename: Any = "", name: str | None = None) -> Dataset:
        """Keeps the first complete pass in memory or, with `filename`, in a local file whose name starts with that.

        A file serves later runs too, but only those of the same steps, files, seeds, code and captured values.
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
        """Runs the Python functions before it on a thread of their own. Native stages run ahead without it."""
        automatic = buffer_size is None or buffer_size == AUTOTUNE
        return self._then(order.Prefetch(2 if automatic else integer("buffer_size", buffer_size, 0)), name)

    def ignore_errors(self, log_warning: bool = False, name: str | None = None) -> Dataset:
        """Drops, warns of and lists what fails in an earlier step. `docs/guide.md` has the exceptions."""
        flag("log_warning", log_warning)
        return self._then(order.IgnoreErrors(), name)

    # Frameworks, each imported on use

    def to_torch(self, *, pin_memory: bool = False) -> Any:
        """A torch `IterableDataset` of tensors. See `tfrio.torch.TorchDataset`."""
        return adapter("torch").TorchDataset(self, pin_memory=pin_memory)

    def to_tensorflow(self, *, label: Any = None, output_signature: Any = None) -> Any:
        """A `tf.data.Dataset` of the same elements, or with `label`, of pairs of the rest and that key's value."""
        return adapter("_interop.tensorflow").to_tensorflow(self, label=label, output_signature=output_signature)

    def to_arrow(self, *, batch_size: int | None = None, text: Iterable[Any] = ()) -> Any:
        """A stream of Arrow record batches, for pyarrow, Polars and DuckDB. `text` names the keys that hold UTF-8."""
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
