"""What the drop-in's tests of control flow expect is what TensorFlow does."""

import control_flow_cases
import pytest
import tensorflow

cases = control_flow_cases.load(tensorflow)


@pytest.mark.parametrize("name", cases.SAME)
def test_results(name):
    assert cases.mapped(getattr(cases, name)) == cases.SAME[name]


@pytest.mark.parametrize("name", cases.REFUSED | cases.BEYOND)
def test_refusals(name):
    with pytest.raises((TypeError, ValueError, NotImplementedError, tensorflow.errors.OpError)):
        cases.mapped(getattr(cases, name))
