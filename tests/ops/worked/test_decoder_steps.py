"""Caches, position tables and the fused steps of a decoder layer, on numbers that can be checked by eye."""

import math

import numpy as np
import pytest
from opvm import ops, vm
from support.worked import covers, gives, tensor


def ints(values):
    return tensor(values, "int32")


@covers("ReshapeAndCache")
def test_a_token_goes_to_its_block_and_offset_unless_it_is_padding():
    keys, values = tensor(np.full((2, 3, 1, 1), 9)), tensor(np.zeros((2, 3, 1, 2)), "int8")
    new = tensor([[[1], [2], [3]]]), tensor([[[1, -1], [2, -2], [3, -3]]], "int8")
    ops.ReshapeAndCache()(*new, keys, values, ints([4, -1, 2]))
    gives(keys.reshape(2, 3), [[9, 9, 3], [9, 1, 9]])
    gives(values.reshape(2, 6), [[0, 0, 0, 0, 3, -3], [0, 0, 1, -1, 0, 0]], "int8")


@pytest.mark.parametrize(("slots", "words"), [([1, 1], "names a slot twice"), ([0, 4], "a slot must be in")])
def test_a_refused_write_leaves_the_cache_as_it_was(slots, words):
    cache = tensor(np.zeros((2, 2, 1, 1)))
    with pytest.raises((ValueError, IndexError), match=words):
        ops.ReshapeAndCache()(tensor([[1], [2]]), None, cache, None, ints(slots))
    assert not cache.asnumpy().any()


@pytest.mark.parametrize(("axis", "shape"), [(-1, (2, 1, 1, -1)), (-2, (2, 1, -1, 1))])
def test_a_longer_update_runs_on_from_its_position(axis, shape):
    cache = tensor(np.zeros(6).reshape(shape))
    ops.KVCacheScatterUpdate()(cache, ints([1, 0]), tensor(np.reshape([1, 2, 3, 4], shape)), axis)
    gives(cache.reshape(2, 3), [[0, 1, 2], [3, 4, 0]])


@covers("DynamicNTK")
def test_each_sequence_has_its_own_frequencies():
    frequencies = tensor([[math.pi / 6, 0], [9, 9], [0, math.pi / 12]])
    sin, cos = ops.DynamicNTK()(ints([0, 1, 2]), frequencies, ints([2, 0, 1]), vm.float32)
    root = math.sqrt(3) / 2
    gives(sin, [[0, 0] * 2, [0.5, 0] * 2, [0, 0.5] * 2])
    gives(cos, [[1, 1] * 2, [root, 1] * 2, [1, root] * 2])


@covers("AddLayerNormGrad")
def test_the_gradient_of_the_sum_joins_that_of_the_norm():
    # The sum is (3, 3, -1, -1), which has mean 1 and deviation 2.
    x1, x2, gamma = tensor([[1, 2, 0, 3]]), tensor([[2, 1, -1, -4]]), tensor([4, 1, 1, 1])
    dy, dsum = tensor([[2, 0, 0, 0]]), tensor([[10, 20, 30, 40]])
    dx, dgamma, dbeta = ops.AddLayerNormGrad()(dy, x1, x2, tensor([[0.5]]), tensor([[1]]), gamma, dsum)
    gives(dx, [[12, 18, 30, 40]])
    gives(dgamma, [2, 0, 0, 0])
    gives(dbeta, [2, 0, 0, 0])


@covers("TransposeBatchMatmulTranspose")
def test_each_head_of_each_token_meets_the_weight_of_that_head():
    x, weight = tensor([[[1, 2], [3, 4]]]), tensor([[[1, 10]], [[100, 1000]]])
    gives(ops.TransposeBatchMatmulTranspose()(x, weight, (1, 0, 2), (1, 0, 2), False, True), [[[21], [4300]]])


@covers("NpuGelu")
def test_npu_gelu_is_exact_unless_told_otherwise():
    gives(ops.NpuGelu()(tensor([-1])), [-0.15865525])
    gives(ops.NpuGelu()(tensor([-1]), "tanh"), [-0.158808])


def corrupted(step, dtype="float32", **options):
    counters = (tensor(n, "int64") for n in (step, 0, 0))
    return ops.GenerateEodMaskV2()(tensor([[2, -3], [3, 1]], dtype), ints([0]), *counters, **options)


@covers("GenerateEodMaskV2")
@pytest.mark.parametrize(
    ("dtype", "options", "result"),
    [
        ("float32", {}, [[-2, -3], [3, 1]]),
        ("float16", {"bit_pos": 6}, [[3, -3], [3, 1]]),
        ("bfloat16", {"flip_mode": "bitflip_designed"}, [[2**65, -3], [3, 1]]),
        ("float16", {"flip_mode": "bitflip_designed"}, [[2**9, -3], [3, 1]]),
        ("float32", {"flip_mode": "multiply_max", "multiply_factor": 2.0}, [[2, -6], [6, 1]]),
        (
            "float32",
            {"flip_mode": "multiply", "multiply_factor": 2.0, "flip_probability": 1.0},
            [[4, -6], [6, 2]],
        ),
    ],
)
def test_each_kind_of_fault(dtype, options, result):
    gives(corrupted(1, dtype, **options), np.array(result, float), dtype, exact=True)


@pytest.mark.parametrize(("mode", "steps", "faulty"), [("cycle", 3, [5, 8]), ("specific", (0, 4), [2, 6])])
def test_the_steps_of_a_fault_count_from_the_start(mode, steps, faulty):
    signs = [corrupted(step, start=2, steps=steps, error_mode=mode).tolist()[0][0] for step in range(9)]
    assert [step for step, sign in enumerate(signs) if sign < 0] == faulty
