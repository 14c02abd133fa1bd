"""The ops with which a device keeps a cache of some rows of a large embedding table."""

from ..base import *
from .moving import Moving

KEY, ROW, USED, TRIES = range(4)
"""The columns of a hash map: an id, its row in the cache, its last step, and the probes that find it."""


class OnIds(Moving):
    dtypes = INDEX_DTYPES
    omits = ONLY_PLAIN
    sample_ranks = (1, 1)


@register
class MapUniform(OnIds):
    """`x % group_num * per_group_size + x // group_num`: it deals ids out to groups in turn."""

    sample_ranks = (1, 3)

    def infer(self, x: MetaTensor, per_group_size: int, group_num: int) -> MetaTensor:
        return x

    def compute(self, x: Array, per_group_size: PositiveInt, group_num: PositiveInt) -> Array:
        size = per_group_size * group_num
        require(size <= np.iinfo(x.dtype).max, f"{x.dtype} cannot count {size} ids")
        return in_range(x, size, what="an id") % group_num * per_group_size + x // group_num

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        size, groups = draw.integer(2, 9), draw.integer(2, 5)
        return call(draw.between(0, size * groups - 1, x.shape), size, groups)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("an id is beyond the last group", cast([1, 9], draw.dtype), 4, 2)


@register
class SubAndFilter(OnIds):
    """Those elements of the vector `x - offset` that lie in [0, max_num), and their positions."""

    def infer(self, x: MetaTensor, max_num: int, offset: int) -> tuple[MetaTensor, MetaTensor]:
        require_rank(1, x=x)
        return x.like((UNKNOWN,)), x.like((UNKNOWN,))

    def compute(self, x: Array, max_num: int, offset: int) -> tuple[Array, Array]:
        ids = widest(x) - offset
        kept = np.flatnonzero((ids >= 0) & (ids < max_num))
        return ids[kept], kept

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return draw.integer(3, 9), draw.integer(-6, 2)


@register
class PadAndShift(OnIds):
    """`totals[-1]` times -1, with the start of `x` from `totals[shift]` up to `totals[shift + 1]`."""

    def infer(self, x: MetaTensor, totals: MetaTensor, shift: int) -> MetaTensor:
        require_rank(1, x=x, totals=totals)
        require(shift + 1 < totals.size, f"`shift` is {shift}, but there are only {totals.size} totals")
        return x.like((UNKNOWN,))

    def compute(self, x: Array, totals: Array, shift: Count) -> Array:
        start, stop, size = totals[[shift, shift + 1, -1]].tolist()
        require(
            0 <= start <= stop <= size, f"`totals` must rise from 0 or more, but has {start}, {stop}, {size}"
        )
        require(stop - start <= x.size, f"`x` must have {stop - start} elements or more, but has {x.size}")
        allowed().check_elements(size)
        return np.pad(x[: stop - start], (start, size - stop), constant_values=-1)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        most = x.size // draw.choice(1, 3, 3)
        totals = np.cumsum([0, *(draw.integer(most // 2, most) for _ in range(3))])
        return cast(totals, draw.dtype), draw.integer(0, 2)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("`shift` is past the totals", draw((4,)), cast([0, 2, 4], draw.dtype), 3)


class RowWrite(Moving):
    writes = ("table",)

    def checked(self, table: MetaTensor, rows: MetaTensor, values: MetaTensor) -> MetaTensor:
        require_rank(2, table=table)
        require_shape((rows.size, table.shape[1]), values=values)
        return values

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        yield from ((5, 3), (9, 1), (7, 67), (40, 2))

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        rows = draw.indices((draw.integer(3, len(x) - 1),), len(x), negative=True, unique=True)
        return rows, draw((rows.size, x.shape[1]))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield cls.sample(draw, draw((5, 3))).refused("the rows have another length", draw((5, 4)))


@register
class UpdateCache(RowWrite):
    """`table[rows] = values`, for the rows in [0, max_num). A later row wins. The result is scratch."""

    unspecified = (0,)
    sample_options = {"max_num": (3, 9999)}

    def infer(self, table: MetaTensor, rows: MetaTensor, values: MetaTensor, max_num: int) -> MetaTensor:
        return self.checked(table, rows, values).like((1,))

    def compute(self, table: Array, rows: Indices, values: Array, max_num: int) -> tuple[Patch, Array]:
        rows = rows.ravel()
        kept = (rows >= 0) & (rows < max_num)
        return Patch((in_range(rows[kept], len(table), what="a row"),), values[kept]), np.zeros(1)


@register
class CacheSwapTable(RowWrite):
    """Writes `values` to the `rows` of `table` in turn, and returns the old ones. A negative row gives 0."""

    def infer(self, table: MetaTensor, rows: MetaTensor, values: MetaTensor) -> MetaTensor:
        require_rank(1, rows=rows)
        return self.checked(table, rows, values)

    def compute(self, table: Array, rows: Indices, values: Array) -> tuple[Patch, Array]:
        order = np.argsort(rows, kind="stable")[np.count_nonzero(rows < 0) :]
        targets, old = in_range(rows[order], len(table), what="a row"), np.zeros_like(values)
        old[order] = table[targets]
        again = np.flatnonzero(np.diff(targets) == 0)
        old[order[again + 1]] = values[order[again]]
        return Patch((targets,), values[order]), old


@attrs.frozen
class _HashMap:
    """Open addressing, in which a search goes on to the next slot. A slot with no `TRIES` is empty."""

    slots: list[list[int]]

    def around(self, start: int) -> Iterator[tuple[int, list[int]]]:
        """Each slot in turn, and its position, counted on past the end."""
        size = len(self.slots)
        yield from ((at, self.slots[at % size]) for at in range(start, start + size))
        raise refusal("the hash map is full")

    def home(self, key: int) -> int:
        return int(0.6180339 * key % 1 * len(self.slots))

    def find(self, key: int) -> list[int] | None:
        slot = next(slot for _, slot in self.around(self.home(key)) if not slot[TRIES] or slot[KEY] == key)
        return slot if slot[TRIES] else None

    def insert(self, key: int, step: int) -> int:
        at, slot = next(each for each in self.around(self.home(key)) if not each[1][TRIES])
        slot[KEY], slot[USED], slot[TRIES] = key, step, at - self.home(key) + 1
        return at

    def replace(self, key: int, step: int) -> tuple[int, int]:
        """Give `key` the row of the next id that neither this step nor the last used, and return both."""
        new = self.insert(key, step)
        at, old = next(each for each in self.around(new + 1) if each[1][TRIES] and each[1][USED] < step - 1)
        evicted = old[KEY], old[ROW]
        self.slots[new % len(self.slots)][ROW] = old[ROW]
        self.remove(at)
        return evicted

    def remove(self, gap: int) -> None:
        """Empty a slot, and move back each later id that a search would no longer reach."""
        size, at = len(self.slots), gap + 1
        self.slots[gap % size][TRIES] = 0
        while (slot := self.slots[at % size])[TRIES]:
            if slot[TRIES] > at - gap:
                self.slots[gap % size][:] = *slot[:TRIES], slot[TRIES] - (at - gap)
                slot[TRIES], gap = 0, at
            at += 1


@register
class MapCacheIdx(OnIds):
    """The cache's row for each of `ids - offset`, or -1 outside [0, max_num). It writes `hashmap` and `step`.

    A slot of the map holds an id, its row, the step of its last use, and how many probes from slot
    `frac(0.6180339 * id) * slots` find it, or 0 if it is empty. An id that is missing takes the row of one
    that neither this step nor the last used. The other results list the ids that left, those that came, and
    their rows.
    """

    writes = ("hashmap", "step")
    longest_axis = 300  # it takes one id at a time
    refused_shapes = {"a slot has three columns": [(8, 3)]}

    def infer(self, hashmap: MetaTensor, ids: MetaTensor, step: MetaTensor, max_num: int, offset: int) -> Any:
        require_shape((UNKNOWN, 4), hashmap=hashmap)
        require_single(step=step)
        return ids, *(ids.like((UNKNOWN,)),) * 3

    def compute(
        self, hashmap: Array, ids: Array, step: Array, max_num: int, offset: int
    ) -> tuple[Array, ...]:
        require((hashmap[:, TRIES] <= len(hashmap)).all(), "a slot counts more probes than there are slots")
        table, now, keys = _HashMap(hashmap.tolist()), step.item(), widest(ids).ravel() - offset
        rows, missing = np.full(keys.size, -1), []
        for at in np.flatnonzero((keys >= 0) & (keys < max_num)):
            if slot := table.find(int(keys[at])):
                rows[at], slot[USED] = slot[ROW], now
            else:
                missing.append(at)
        left, freed = (
            np.array([table.replace(key, now) for key in keys[missing].tolist()], int).reshape(-1, 2).T
        )
        rows[missing] = freed
        return (
            np.reshape(table.slots, hashmap.shape),
            step + 1,
            rows.reshape(ids.shape),
            left,
            keys[missing],
            freed,
        )

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for slots, cached, asked, offset in (10, 6, 2, 0), (23, 17, 5, 3), (131, 100, 30, -2):
            table, keys = _HashMap([[0] * 4 for _ in range(slots)]), draw.rng.permutation(2 * cached)
            for row, key in enumerate(keys[:cached].tolist()):
                table.slots[table.insert(key, 4 if row % 4 == 0 else draw.integer(0, 3)) % slots][ROW] = row
            ids = draw.rng.permutation([-1, 2 * cached, *draw.rng.choice(keys, asked, replace=False)])
            yield call(*(cast(x, draw.dtype) for x in (table.slots, ids + offset, [5])), 2 * cached, offset)
