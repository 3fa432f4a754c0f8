"""Each op gives TensorFlow's values, dtypes, static shapes and errors: eagerly, traced, and once a batch."""

import re

import numpy as np
import pytest
import tensorflow
from compat.compat_values import assert_same, kind_of, plain
from compat_op_cases import ARRAYS, CASES

import tfrio.compat


def function_of(tf, expression):
    return lambda inputs: eval(expression, {"tf": tf, "np": np, **inputs})


def inputs_of(expression):
    names = set(re.findall(r"(?<![\w.'])[a-z]\w*(?![\w'=(])|\b[a-z]\w*(?===)", expression))
    return {name: ARRAYS[name] for name in names & ARRAYS.keys()} or {"f": ARRAYS["f"]}


def eagerly(tf, expression, inputs):
    return function_of(tf, expression)({name: tf.constant(array) for name, array in inputs.items()})


def mapped(tf, expression, inputs, known_shapes):
    def signature(array):
        return tf.TensorSpec(array.shape if known_shapes else [None] * array.ndim, tf.constant(array).dtype)

    specs = {name: signature(array) for name, array in inputs.items()}
    source = tf.data.Dataset.from_generator(lambda: [inputs], output_signature=specs)
    return source.map(lambda element: tuple(tf.nest.flatten(function_of(tf, expression)(element))))


def static_shapes(expression, inputs):
    specs = {name: tensorflow.TensorSpec.from_tensor(tensorflow.constant(array)) for name, array in inputs.items()}
    traced = tensorflow.function(function_of(tensorflow, expression), autograph=False).get_concrete_function(specs)
    return [
        getattr(output, "shape", tensorflow.TensorShape([]))
        for output in tensorflow.nest.flatten(traced.structured_outputs)
    ]


@pytest.mark.parametrize("expression", CASES, ids=str)
def test_op(expression):
    tf, inputs = tfrio.compat, inputs_of(expression)
    try:
        expected = eagerly(tensorflow, expression, inputs)
    except (tensorflow.errors.OpError, ValueError, TypeError, IndexError) as error:
        for run in (lambda: eagerly(tf, expression, inputs), lambda: list(mapped(tf, expression, inputs, False))):
            with pytest.raises((tf.errors.OpError, ValueError, TypeError)) as caught:
                run()
            assert type(error).__name__ in kind_of(caught.value)
        return
    assert_same(eagerly(tf, expression, inputs), expected)
    expected = tensorflow.nest.flatten(expected)
    assert_same(list(mapped(tf, expression, inputs, known_shapes=False)), [expected])
    traced = mapped(tf, expression, inputs, known_shapes=True)
    assert_same(list(traced), [expected])
    for spec, value, theirs in zip(traced.element_spec, expected, static_shapes(expression, inputs), strict=True):
        assert spec.shape.is_compatible_with(getattr(value, "shape", []))
        if isinstance(spec, tf.RaggedTensorSpec):  # tfrio does not track that an inner axis is uniform.
            theirs = theirs[:1].concatenate([None] * (len(theirs) - 1))
        assert spec.shape.merge_with(theirs) == spec.shape, "TensorFlow knows more of the shape"


def varied(array):
    """Another array on which the same expression is likely to work."""
    return np.flip(array) * np.asarray(0.9, array.dtype) if array.dtype.kind == "f" else np.flip(array)


def test_batching_rules_agree_with_running_each_element():
    tf, compared = tfrio.compat, 0
    for expression in CASES:
        first = inputs_of(expression)
        rows = [first, {name: np.asarray(varied(array), array.dtype) for name, array in first.items()}, first]
        try:
            each = [plain(tf.nest.flatten(eagerly(tf, expression, row))) for row in rows]
            expected = [np.stack(column) for column in zip(*each, strict=True)]
        except (tf.errors.OpError, ValueError, TypeError):
            continue  # An error, or results that do not stack.
        if not any(isinstance(leaf, dict) for leaf in each[0]):
            source = tf.data.Dataset.from_tensor_slices({name: np.stack([row[name] for row in rows]) for name in first})
            function = function_of(tf, expression)
            batches = source.map(lambda row, function=function: tuple(tf.nest.flatten(function(row)))).batch(3)
            assert_same(list(batches), [expected], where=expression)
            compared += 1
    assert compared > len(CASES) * 0.7


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("tf.RaggedTensor.from_row_lengths(f23, [0, 2]).row_lengths(2)", "not ragged"),
    ],
)
def test_what_only_tensorflow_does_is_refused_clearly(expression, message):
    eagerly(tensorflow, expression, inputs_of(expression))
    with pytest.raises(tfrio.errors.UnimplementedError, match=message):
        eagerly(tfrio.compat, expression, inputs_of(expression))


@pytest.mark.parametrize("name", ["f", "f0", "f23", "d23", "h3", "i", "l", "l23", "u3", "yes", "b23", "s", "s22"])
@pytest.mark.parametrize("count", [1, None])
def test_a_tensor_as_a_message(name, count):
    array = ARRAYS[name].ravel()[:count] if count else ARRAYS[name]
    ours, theirs = (tf.make_tensor_proto(array) for tf in (tfrio.compat, tensorflow))
    assert type(theirs).FromString(ours.SerializeToString()) == theirs
    assert_same(tfrio.compat.make_ndarray(ours), array)
