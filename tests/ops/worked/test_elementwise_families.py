"""The elementwise families serve an op from outside that gives only its formula and its attributes."""

from contextlib import nullcontext

import numpy as np
import pytest
from opvm import vm
from opvm.ops.base import (
    Array,
    Binary,
    ElementwiseGradient,
    FloatUnary,
    InPlace,
    Operand,
    PositiveFloat,
    Unary,
    WritesFirst,
    family,
)
from opvm.ops.base.sampling import flavours_of, samples_of
from opvm.vm.calls.contract import check_contract
from opvm.vm.errors import Refusal


@family
class Clip(FloatUnary):
    limit: PositiveFloat = 1.0

    def compute(self, x: Array):
        return self.limit * np.tanh(x / self.limit)

    @classmethod
    def sample_attributes(cls, draw):
        return {"limit": draw.choice(0.5, 3.0)}


class InPlaceClip(InPlace, Clip):
    pass


class WritingClip(WritesFirst, Clip):
    pass


@family
class ClipGrad(ElementwiseGradient):
    limit: PositiveFloat = 1.0

    of = Clip

    def compute(self, dy: Array, y: Array):
        return dy * (1 - (y / self.limit) ** 2)


class InheritingClipGrad(ElementwiseGradient, Clip):
    of = Clip

    def compute(self, x: Array, dy: Array):
        return dy / np.cosh(x / self.limit) ** 2


@family
class Times(Unary):
    count: int

    def compute(self, x: Array):
        return x * self.count

    @classmethod
    def sample_attributes(cls, draw):
        return {"count": draw.choice(2, 3)}


class InPlaceTimes(InPlace, Times):
    pass


@family
class TimesGrad(ElementwiseGradient):
    count: int

    of = Times

    def compute(self, dy: Array):
        return dy * self.count


@family
class Product(Binary):
    count: int

    def compute(self, a: Operand, b: Operand):
        return a * b * self.count

    @classmethod
    def sample_attributes(cls, draw):
        return {"count": draw.choice(2, 3)}


class InPlaceProduct(InPlace, Product):
    pass


class WritingProduct(WritesFirst, Product):
    pass


class FloatProduct(Product):
    to_float = True


class InPlaceFloatProduct(InPlace, FloatProduct):
    pass


class StrictProduct(Product):
    def compute(self, a: Array, b: Operand):
        return super().compute(a, b)


@family
class ProductGrad(ElementwiseGradient):
    count: int

    of = Product
    wrt = ("a", "b")

    def compute(self, a: Array, b: Array, dy: Array):
        return dy * b * self.count, dy * a * self.count


OPS = [each for each in globals().values() if isinstance(each, type) and each.__module__ == __name__]


@pytest.mark.parametrize("cls", OPS)
def test_each_sample_sets_the_attribute_and_is_answered_or_refused_as_it_says(cls):
    check_contract(cls, vm.Primitive)
    for dtype in cls.dtypes:
        for flavour in flavours_of(cls, dtype)[:2]:
            samples = samples_of(cls, dtype, flavour)
            assert sum(not sample.why for sample in samples) >= 3
            for sample in samples:
                assert sample.attributes
                with pytest.raises(Refusal) if sample.why else nullcontext():
                    op = cls(**sample.attributes)
                    op(*sample.tensors(op))


@pytest.mark.parametrize("cls", [InPlaceClip, WritingClip])
def test_an_in_place_form_writes_floats_and_refuses_to_truncate_them(cls):
    x, whole = vm.Tensor([0, 100], vm.float16), vm.Tensor([0, 1])
    assert cls(limit=2.0)(x) is x
    assert x.tolist() == [0, 2]
    with pytest.raises(TypeError, match="but is int64"):
        cls()(whole)
    assert whole.tolist() == [0, 1]


@pytest.mark.parametrize("cls", [InPlaceProduct, WritingProduct])
def test_an_in_place_form_refuses_a_result_of_another_shape(cls):
    with pytest.raises(ValueError, match=r"cannot write shape \(2, 2\) to shape \(2,\)"):
        cls(2)(vm.Tensor([1, 2]), vm.Tensor([[1], [2]]))


def test_an_in_place_base_in_the_wrong_order_is_refused():
    with pytest.raises(TypeError, match="must come before the op's class"):
        type("Late", (Clip, InPlace), {})


def test_the_gradient_of_a_binary_op_has_a_result_for_each_operand():
    da, db = ProductGrad(2)(vm.Tensor([3.0]), vm.Tensor([5.0]), vm.Tensor([10.0]))
    assert (da.tolist(), db.tolist()) == ([100], [60])
