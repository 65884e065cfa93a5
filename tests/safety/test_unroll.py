"""Unrolled arithmetic against numpy's."""

import itertools

import numpy as np
import pytest

from handrail.formats.arrays import indices
from handrail.safety.unroll import EXPRESSIONS, unroll

AWKWARD = np.array([np.nan, -np.inf, -2.5, -1, -0.0, 0, 0.25, 1, 3, np.inf])
LOGIC = {"invert", "bitwise_and", "bitwise_or", "logical_and", "logical_or"}


@pytest.mark.parametrize("name", sorted({*EXPRESSIONS, "clip"} - {"truncate"}))
def test_each_operation_equals_numpy_on_awkward_numbers(name):
    operation = getattr(np, name)
    values = [False, True] if name in LOGIC else AWKWARD
    arguments = np.array(list(itertools.product(values, repeat=getattr(operation, "nin", 3)))).T
    with np.errstate(all="ignore"):
        expected, found = operation(*arguments), unroll(operation, *arguments)(*arguments)
    assert found.dtype == expected.dtype
    np.testing.assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x if x[0] > 0 else -x, "branches"),
        (lambda x: x if x[0, 0] == 0 else -x, "branches"),
        (np.tanh, "tanh cannot"),
        (np.nan_to_num, "nan_to_num cannot"),
        (lambda x: x**3, "power cannot"),
        (lambda x: x.astype(bool), "astype cannot"),
        (lambda x: np.maximum(x, 0, out=x), "in place"),
        (lambda x: x.max(-1, initial=5.0), "initial value"),
        (lambda x: x.sum(-1, where=np.array([False])), "mask"),
    ],
)
def test_what_cannot_be_unrolled_is_refused_at_once(function, message):
    with pytest.raises(TypeError, match=message):
        unroll(function, np.ones((1, 1)))


@pytest.mark.parametrize("function", [lambda x: 1.0 * indices(x), lambda x: 1.0 * x.any(-1)])
def test_conversions_round_as_numpy_does(function):
    values = np.array([[1.7, -2.5, 0]])
    assert unroll(function, values)(values).tolist() == function(values).tolist()


def test_an_argument_of_another_shape_is_refused():
    with pytest.raises(ValueError, match="unpack"):
        unroll(np.negative, np.ones((1, 3)))(np.ones((2, 3)))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x @ np.arange(6.0).reshape(3, 2),
        lambda x: x[:, :, None] @ x[:, None, :],
        lambda x: (x**2).sum(-1, keepdims=True) ** 0.5,
        lambda x: np.stack([np.amax(x, -1), np.amin(x, -1)], -1),
        lambda x: np.concatenate([x, np.ones_like(x), np.zeros_like(x)], -1),
    ],
)
def test_it_computes_on_its_arguments_and_not_on_the_examples(function):
    values = np.array([[1.5, -2, 0.25], [3, 0, -1]])
    assert unroll(function, np.ones((2, 3)))(values).tolist() == function(values).tolist()


def test_dicts_and_tuples_keep_their_form():
    def function(parts, scale):
        return {"sum": parts["a"] + parts["b"]}, (scale * parts["a"],)

    one = np.ones(1)
    assert unroll(function, {"a": one, "b": one}, one)({"b": 2 * one, "a": 3 * one}, 4 * one) == ({"sum": 5}, (12,))


def test_a_chain_longer_than_pythons_stack_is_unrolled():
    def count(x):
        for _ in range(1500):
            x = x + 1
        return x

    assert unroll(count, np.zeros(1))(np.ones(1)) == 1501
