"""An op that corrupts a tensor on chosen training steps, to try out how a run copes with faulty hardware."""

from ..base import *
from ..base.draw import Source

When = Annotated[Literal["cycle", "specific"], Codes({0: "cycle", 1: "specific"})]
Fault = Annotated[
    Literal["bitflip", "bitflip_designed", "multiply", "multiply_max"],
    Codes({0: "bitflip", 1: "bitflip_designed", 2: "multiply", 3: "multiply_max"}),
]


def _corrupted(x: Array, fault: str, factor: float, bit_pos: int) -> Array:
    if fault.startswith("multiply"):
        return double(x) * double(cast_like(np.array(factor, np.float32), x))
    bits, top = x.view(f"u{x.itemsize}").copy(), 8 * x.itemsize - 1
    if fault == "bitflip":
        return (bits ^ bits.dtype.type(1 << top - bit_pos)).view(x.dtype)
    zeros = ~bits & cast_like(np.array(np.inf), x).view(bits.dtype)  # those of the exponent
    highest = np.floor(np.ldexp(0.5, np.frexp(double(zeros))[1]))
    return (bits | highest.astype(bits.dtype)).view(x.dtype)


@register
class GenerateEodMaskV2(Op):
    """`x` with a fault at the flat positions `ele_pos`, or everywhere if `flip_probability` is 1.

    That is so if `cur_step - start` is a positive multiple of `steps[0]` ("cycle"), or is among `steps`
    ("specific"). "bitflip" flips bit `bit_pos`, where 0 is the sign, and "bitflip_designed" sets the highest
    zero of the exponent. "multiply_max" multiplies the elements of the largest magnitude, wherever they are.
    """

    dtypes = (dtypes.float16, dtypes.bfloat16, dtypes.float32)
    widens = False
    error_scale = "none"
    omits = ("nan", "special")

    def infer(self, x: MetaTensor, ele_pos: MetaTensor, *rest: Any) -> MetaTensor:
        cur_step, seed, offset, _, steps, error_mode, _, _, bit_pos, flip_probability = rest
        require_rank(0, cur_step=cur_step, seed=seed, offset=offset)
        require(steps, "`steps` must not be empty")
        require(error_mode != "cycle" or steps[0] > 0, "a cycle must have a positive number of `steps`")
        require(bit_pos < 8 * x.dtype.itemsize, f"{x.dtype.name} has no bit {bit_pos}")
        is_certain = (flip_probability == 0) | (flip_probability == 1)
        require(is_certain, "`flip_probability` must be 0 or 1: other draws depend on the device's cores")
        require((ele_pos.size > 0) | (flip_probability == 1), "`ele_pos` must name an element")
        return x

    def compute(
        self,
        x: Array,
        ele_pos: Indices,
        cur_step: Indices,
        seed: Indices,
        offset: Indices,
        start: Count = 0,
        steps: Annotated[Ints, NOT_NEGATIVE] = (1,),
        error_mode: When = "cycle",
        flip_mode: Fault = "bitflip",
        multiply_factor: float = 0.0,
        bit_pos: Count = 0,
        flip_probability: float = 0.0,
    ) -> Array:
        passed, flat = int(cur_step) - start, x.flatten()
        if not (passed in steps if error_mode == "specific" else passed > 0 and passed % steps[0] == 0):
            return x
        if flip_mode == "multiply_max":
            at = abs(flat) == abs(double(flat)).max(initial=0)
        elif flip_probability:
            at = ...
        else:
            at = in_range(ele_pos.ravel(), x.size)
            require(np.unique(at).size == at.size, "`ele_pos` names an element twice")
        flat[at] = cast_like(_corrupted(flat[at], flip_mode, multiply_factor, bit_pos), x)
        return flat.reshape(x.shape)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for step, *options in (
            (1,),
            (0,),
            (7, 1, (3,), "cycle", "bitflip", 0.0, draw.integer(1, 15)),
            (5, 0, (3,), "cycle", "bitflip_designed"),
            (6, 1, (2, 5), "specific", "bitflip_designed"),
            (2, 0, (2,), "specific", "multiply", 1.5),
            (4, 0, (2,), "cycle", "multiply_max", -0.5),
            (1, 0, (1,), "cycle", "multiply", 0.5, 0, 1.0),
        ):
            positions = draw.indices((3,), 35, unique=True)
            positions = draw.noted(positions.astype(np.int64), Source("indices", (35,), ("unique",)))
            yield call(draw((5, 7)), positions, *(np.array(n, np.int64) for n in (step, 0, 0)), *options)
