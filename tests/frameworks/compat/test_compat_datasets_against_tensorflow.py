"""Each Dataset stage gives TensorFlow's elements, specs, cardinality and errors."""

import gzip

import numpy as np
import pytest
import tensorflow
from compat.compat_values import assert_same, kind_of, plain
from compat_op_cases import every, lines

import tfrio
import tfrio.compat

PIPELINES = [
    *every("D.range($0)", "0 5 2,9,3 5,0,-2 3,output_type=tf.float32"),
    *every("D.from_tensor_slices($0)", "[1,2] ([1.,2.],['a','b']) {'a':np.eye(2),'b':([1,2],[3,4])} ([1],[1,2]) 3"),
    *every("D.from_tensor_slices($0)", "tf.sparse.from_dense([[0,1],[2,0]]) tf.ragged.constant([[1],[],[2,3]])"),
    *every("D.from_tensors($0)", "1 [1,2] (1,{'a':'b'}) tf.sparse.from_dense([0,1])"),
    *every("numbers.$0($1)", "take skip repeat", "0 2 20"),
    *every("numbers.$0", "take(-1) skip(-1) repeat().take(9) shard(3,1) shard(3,3) shuffle(1) shuffle(0) prefetch(2)"),
    *every("numbers.$0", "batch(3) batch(3,True) batch(0) batch(2).batch(2) batch(3).unbatch() unbatch() enumerate(5)"),
    *every(
        "numbers.$0", "window(3) window(3,1,2) window(2,3,drop_remainder=True) cache().repeat(2) batch(4).rebatch(3)"
    ),
    *every("lists.$0", "batch(2) padded_batch(3) padded_batch(3,8) padded_batch(3,[2]) padded_batch(2,[None,None])"),
    *every("lists.$0", "padded_batch(3,[-1],np.int64(-1),True) ragged_batch(3) sparse_batch(3,[8]) unbatch()"),
    *every("examples.$0", "take(2) batch(3) batch(3).unbatch() padded_batch(2) cache().batch(2) enumerate().batch(2)"),
    *lines("""
    D.zip((numbers, lists.skip(2)))
    D.zip({'a': numbers.repeat(), 'b': (examples, lists)})
    D.zip(numbers, numbers.map(lambda n: n * n)).map(lambda a, b: b - a).batch(4)
    D.from_tensor_slices(([np.ones(2, np.uint8)] * 2, list(np.arange(2))))
    D.counter(3, 2).take(3)
    numbers.batch(2, True).batch(2)
    D.choose_from_datasets([numbers, numbers.map(tf.negative)], D.range(2).repeat(3))
    D.choose_from_datasets([numbers, numbers], D.range(-1, 1))
    D.choose_from_datasets([numbers.take(1), numbers], D.range(2).repeat(3))
    tf.data.experimental.choose_from_datasets([numbers.take(1), numbers], D.range(2).repeat(3))
    D.sample_from_datasets([numbers, lists], [0.5, 0.5]).take(0).map(lambda x: 1)
    D.sample_from_datasets([numbers, numbers.map(tf.negative)], [1.0, 1e-9], stop_on_empty_dataset=True)
    D.from_generator(lambda n: ((i, [1.0] * i) for i in range(n)), (tf.int32, tf.float32), ([], [None]), args=[3])
    D.from_generator(lambda: [{'a': 'x'}], output_signature={'a': tf.TensorSpec([], tf.string)})
    D.from_generator(lambda: [[1, 2]], tf.int32, [3])
    D.from_tensor_slices([numbers, numbers.skip(5)]).interleave(lambda inner: inner, 2)
    D.list_files([path, path], shuffle=False)
    D.list_files(path + '.missing')
    tf.data.TFRecordDataset(D.from_tensors(path).repeat(2), num_parallel_reads=2)
    tf.data.TFRecordDataset([])
    tf.data.TFRecordDataset(path + '.missing')
    tf.data.TextLineDataset(path + '.txt')
    tf.data.TextLineDataset(path + '.gz', b'GZIP')
    tf.data.TextLineDataset(path + '.gz', 'gzip')
    tf.data.FixedLengthRecordDataset(path + '.txt', 2, 1, 1)
    numbers.concatenate(numbers.take(2))
    numbers.concatenate(lists.map(lambda x: tf.cast(x, tf.int32)))
    numbers.filter(lambda n: n % 2 == 0).batch(3)
    numbers.filter(lambda n: n)
    numbers.take_while(lambda n: n < 3)
    numbers.map(lambda n: [n, (n, 1.5), {'a': [n, n], 'b': 'text'}]).batch(4)
    numbers.map(lambda n: (n, None))
    numbers.map(lambda n: 7).batch(4)
    numbers.map(lambda n: n % 3).unique()
    numbers.map(lambda n: 6 // (n % 3)).ignore_errors()
    numbers.map(lambda n: D.range(n)).flat_map(lambda inner: inner.batch(2))
    numbers.map(lambda n: tf.fill([n % 2 + 1, n % 3, 2], n)).ragged_batch(3)
    numbers.map(lambda n: tf.fill([2], n)).padded_batch(3, [4])
    numbers.flat_map(lambda n: D.from_tensors(n).repeat(n % 3))
    numbers.interleave(lambda n: D.range(n).map(lambda m: m * n), 3, 2)
    numbers.scan(np.int64(0), lambda total, n: (total + n, (total, n)))
    numbers.group_by_window(lambda n: n % 3, lambda key, window: window.batch(5), 2)
    numbers.apply(tf.data.experimental.assert_cardinality(6))
    numbers.apply(tf.data.experimental.shuffle_and_repeat(1, 2))
    numbers.apply(tf.data.experimental.dense_to_ragged_batch(2))
    D.zip(numbers, lists).window(2).map(lambda a, b: a.reduce(np.int64(0), tf.add))
    lists.bucket_by_sequence_length(tf.size, [3], [2, 3], drop_remainder=True)
    records.apply(tf.data.experimental.assert_cardinality(5)).batch(2)
    records.batch(2).apply(tf.data.experimental.parse_example_dataset(spec))
    records.map(lambda r: tf.sparse.to_dense(parse(r, spec)['v'])).batch(2)
    records.map(lambda r: parse(r, spec)['v'].values[:1]).skip(1).batch(2)
    records.map(lambda r: parse(r, {'absent': tf.io.FixedLenFeature([], tf.int64), **spec})['n']).batch(2)
    records.map(lambda r: parse(r, {'n': tf.io.FixedLenFeature([], tf.int32)}))
    records.map(lambda r: (r, parse(r, spec)['n'])).batch(2)
    records.map(lambda r: parse(r, {'v': tf.io.FixedLenSequenceFeature([], tf.int64, True, -1)})).padded_batch(3)
    records.map(lambda r: parse(r, {'v': tf.io.FixedLenSequenceFeature([], tf.int64, True)})).batch(3)
    records.map(lambda r: parse(r, {'v': tf.io.RaggedFeature(tf.int64)})).padded_batch(3)
    records.map(lambda r: parse(r, {'r': tf.io.RaggedFeature(tf.int64, 'v', [LENGTHS('n')])})).batch(3)
    records.map(lambda r: parse(r, {'s': tf.io.SparseFeature('v', 'w', tf.float32, 9)})).batch(3)
    tf.data.experimental.make_batched_features_dataset(path, 2, spec, label_key='n', num_epochs=1, shuffle=False)
    """),
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("compat") / "data"
    with tfrio.TFRecordWriter(path) as writer:
        for n in range(5):
            writer.write_example({"n": n, "v": np.arange(n), "w": np.ones(n, np.float32)})
    path.with_suffix(".txt").write_bytes(b"one\r\n\ntwo!")
    path.with_suffix(".gz").write_bytes(gzip.compress(b"a\rb\r\r\nc\n\r"))
    return str(path)


def build(tf, expression, path):
    spec = {"n": tf.io.FixedLenFeature([], tf.int64), "v": tf.io.VarLenFeature(tf.int64)}
    numbers, records = tf.data.Dataset.range(7), tf.data.TFRecordDataset(path)
    names = {
        "tf": tf,
        "np": np,
        "D": tf.data.Dataset,
        "path": path,
        "spec": spec,
        "numbers": numbers,
        "records": records,
    }
    names |= {"parse": tf.io.parse_single_example, "LENGTHS": tf.io.RaggedFeature.RowLengths}
    if "lists" in expression:
        names["lists"] = numbers.map(lambda n: tf.range(n))
    if "examples" in expression:
        names["examples"] = records.map(lambda record: tf.io.parse_single_example(record, spec))
    return eval(expression, names)


def described(tf, dataset):
    leaves = [
        leaf
        for leaf in tf.nest.flatten(dataset.element_spec)
        if hasattr(leaf, "dtype") and "Dataset" not in type(leaf).__name__
    ]
    dims = [leaf.shape.as_list() if leaf.shape.rank is not None else None for leaf in leaves]
    return [
        (type(leaf).__name__, leaf.dtype.name, shape[:1] if "Ragged" in type(leaf).__name__ else shape)
        for leaf, shape in zip(leaves, dims, strict=True)
    ], int(dataset.cardinality())


@pytest.mark.parametrize("expression", PIPELINES)
def test_pipeline(expression, path):
    try:
        theirs = build(tensorflow, expression, path)
        expected = plain(theirs)
    except (tensorflow.errors.OpError, ValueError, TypeError) as error:
        with pytest.raises((tfrio.errors.OpError, ValueError, TypeError)) as caught:
            plain(build(tfrio.compat, expression, path))
        assert type(error).__name__ in kind_of(caught.value)
        return
    ours = build(tfrio.compat, expression, path)
    assert_same(ours, expected)
    assert described(tfrio.compat, ours) == described(tensorflow, theirs)
