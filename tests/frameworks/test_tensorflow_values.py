"""`to_tensorflow` keeps each value or refuses it."""

import pytest
import tensorflow as tf

import tfrio


@pytest.mark.parametrize("later", [0.5, 2**63 + 1])
def test_a_later_element_is_not_cut_to_the_type_of_the_first(later):
    elements = iter(tfrio.Dataset.range(2).map([1, later].__getitem__).to_tensorflow())
    assert next(elements).numpy() == 1
    with pytest.raises(tf.errors.OpError, match="does not fit int64"):
        next(elements)
