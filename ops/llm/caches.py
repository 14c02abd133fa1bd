"""Writes to the caches that hold the keys and values of earlier tokens."""

from ..array.moving import Moving
from ..base import *


def _require_cache(name: str, new: MetaTensor, cache: MetaTensor, slots: MetaTensor) -> None:
    require_min_rank(2, **{name: new})
    require_min_rank(3, **{f"{name}_cache": cache})
    require(new.dtype is cache.dtype, f"`{name}` is {new}, but its cache is {cache}", TypeError)
    token_axes = min(new.ndim - 1, 2)
    require_shape((math.prod(new.shape[:token_axes]),), slot_mapping=slots)
    width, room = math.prod(new.shape[token_axes:]), math.prod(cache.shape[2:])
    require(width == room, f"a token of `{name}` has {width} elements, but a slot of its cache has {room}")


def _in_slots(new: Array, cache: Array, slots: Array) -> Patch:
    blocks, size = cache.shape[:2]
    used = in_range(slots[slots >= 0], blocks * size, what="a slot")
    require(np.unique(used).size == used.size, "`slot_mapping` names a slot twice")
    return Patch(np.divmod(used, size), new.reshape(slots.size, *cache.shape[2:])[slots >= 0])


@register
class ReshapeAndCache(Moving):
    """Writes token `t` to `cache[slot // size, slot % size]`, where `slot = slot_mapping[t]`.

    The caches are (blocks, size, heads, D), and `key` and `value` are (T, heads * D) or (B, S, heads * D).
    A token with a negative slot is padding, and is not written. The result is scratch.
    """

    dtypes = (*FLOATS, dtypes.int8, dtypes.uint8)
    writes = ("key_cache", "value_cache")
    unspecified = (0,)

    def infer(
        self,
        key: MetaTensor,
        value: MetaTensor | None,
        key_cache: MetaTensor | None,
        value_cache: MetaTensor | None,
        slot_mapping: MetaTensor | None,
    ) -> MetaTensor:
        if key_cache is None or slot_mapping is None:
            raise refusal("needs `key_cache` and `slot_mapping`", TypeError)
        require((value is None) == (value_cache is None), "`value` and `value_cache` go together", TypeError)
        _require_cache("key", key, key_cache, slot_mapping)
        if value and value_cache:
            _require_cache("value", value, value_cache, slot_mapping)
            require_shape(key_cache.shape[:-1] + value_cache.shape[-1:], value_cache=value_cache)
        return key

    def compute(
        self,
        key: Array,
        value: AnyArray | None = None,
        key_cache: Array | None = None,
        value_cache: AnyArray | None = None,
        slot_mapping: Indices | None = None,
    ) -> tuple[Any, ...]:
        pairs: Any = (key, key_cache), (value, value_cache)
        slots = np.asarray(slot_mapping)
        patches = (None if new is None else _in_slots(new, cache, slots) for new, cache in pairs)
        return *patches, np.zeros_like(key)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        prefill = [((2, 515), (9, 128, 1, 64), True)] if draw.flavour == "plain" else []
        for tokens, cache, has_values in (
            ((5,), (7, 3, 2, 11), True),
            ((5,), (7, 4, 1, 2), False),
            ((3, 5), (7, 4, 1, 11), True),
            ((3, 1), (5, 16, 2, 64), True),
            ((7,), (11, 16, 1, 128), False),
            ((3,), (5, 128, 1, 2), True),
            *prefill,
        ):
            new = (*tokens, cache[2] * cache[3])
            value, value_cache = (draw(new), draw.plain(cache)) if has_values else (None, None)
            slots = draw.indices((math.prod(tokens),), cache[0] * cache[1], unique=True)
            yield call(draw(new), value, draw.plain(cache), value_cache, slots)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        rest = None, draw((2, 4, 1, 3)), None, draw.indices((2,), 8, unique=True)
        yield refused("a token does not fit a slot", draw((2, 4)), *rest)
        yield refused("a token has no slot", draw((3, 3)), *rest)


@register
class KVCacheScatterUpdate(Moving):
    """Writes `updates[b]` into `var[b]` from position `indices[b]` on, along one of the last two of 4 axes.

    Both choices of `reduce` overwrite.
    """

    dtypes = REALS
    writes = ("var",)
    returns = "var"

    def infer(
        self, var: MetaTensor, indices: MetaTensor, updates: MetaTensor, axis: int, reduce: str
    ) -> MetaTensor:
        require_rank(4, var=var, updates=updates)
        require(axis_of(axis, 4) >= 2, f"`axis` must be one of the last two, but is {axis}")
        require_shape(var.shape[:1], indices=indices)
        require_shape(replaced(var.shape, axis, updates.shape[axis]), updates=updates)
        require(updates.shape[axis] <= var.shape[axis], f"`updates` of {updates} do not fit into {var}")
        return var

    def compute(
        self,
        var: Array,
        indices: Indices,
        updates: Array,
        axis: int,
        reduce: Annotated[Literal["none", "update"], Codes({0: "none", 3: "update"})] = "none",
    ) -> Patch:
        count = updates.shape[axis]
        at = in_range(indices, var.shape[axis] - count + 1)[:, None] + np.arange(count)
        between = [slice(None)] * (axis % 4 - 1)
        return Patch((np.arange(len(var))[:, None], *between, at), np.moveaxis(updates, axis, 1))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for axis, *reduce in (-2, "update"), (-1, "update"), (-2, "none"), (-1,):
            shape = draw.primes(4)
            indices = draw.indices(shape[:1], shape[axis])
            yield call(draw.plain(shape), indices, draw(replaced(shape, axis, 1)), axis, *reduce)
        yield call(draw.plain((3, 2, 7, 64)), draw.indices((3,), 4), draw((3, 2, 4, 64)), -2, "update")

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        var, indices = draw((2, 2, 3, 4)), draw.indices((2,), 2)
        yield refused("the heads differ", var, indices, draw((2, 1, 1, 4)), -2)
        yield refused("it only overwrites", var, indices, draw((2, 2, 1, 4)), -2, "add")
