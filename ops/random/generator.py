"""The state of MindSpore's `Generator`, from which the ops of `mint` take their seed and offset."""

from ...vm.values.tensor import wrap
from ..base import *
from .seeded import seeded_generator

STEP, SEED, GET_STATE, SET_STATE, MANUAL_SEED, INITIAL_SEED = COMMANDS = range(6)
Command = Annotated[
    int, must("be a command from 0 to 5", lambda number: (number >= 0) & (number < len(COMMANDS)))
]

_NUMBER, _STATE = MetaTensor(dtypes.int64, (1,)), MetaTensor(dtypes.uint8, (16,))
_OPERANDS = {STEP: [_NUMBER], SET_STATE: [_STATE], MANUAL_SEED: [_NUMBER]}


@register
class Generator(Op):
    """Reads or writes the parameters `seed` and `offset`, first in `inputs`. Gives both, and their 16 bytes.

    Command 0 adds the third input to the offset, and gives the state from before. The others give the state
    after: 1 picks a new seed, 4 takes it from the third input, and both clear the offset; 3 takes the bytes;
    2 and 5 change nothing. The seed that 1 picks follows from the old state, so that a run can be repeated.
    """

    dtypes = (dtypes.int64,)
    writes = ("inputs",)
    fixed_options = ("cmd",)  # a device may pick any seed

    def infer(self, cmd: int, inputs: tuple[MetaTensor, ...]) -> tuple[MetaTensor, ...]:
        kinds = [_NUMBER, _NUMBER, *_OPERANDS.get(int(cmd), [])]
        require(
            len(inputs) == len(kinds), f"command {cmd} takes {len(kinds)} `inputs`, but got {len(inputs)}"
        )
        for i, (x, kind) in enumerate(zip(inputs, kinds)):
            require(x.dtype is kind.dtype, f"`inputs[{i}]` must be {kind}, but is {x}", TypeError)
            require(x.size == kind.size, f"`inputs[{i}]` must be {kind}, but is {x}")
        return _NUMBER, _NUMBER, _STATE

    def compute(self, cmd: Command, inputs: tuple[AnyArray, ...]) -> tuple[Array, ...]:
        """The new seed and offset as a pair, and then the results."""
        seed, offset, *operand = (x.ravel() for x in inputs)
        old = new = np.concatenate([seed, offset])
        if cmd == STEP:
            new = np.concatenate([seed, offset + operand[0]])
        elif cmd == SEED:
            new = np.array([seeded_generator(seed, offset).integers(2**32), 0], np.int64)
        elif cmd == MANUAL_SEED:
            new = np.append(operand[0], 0)
        elif cmd == SET_STATE:
            new = operand[0].view("<i8").astype(np.int64)
        shown = old if cmd == STEP else new
        return new, shown[:1], shown[1:], shown.astype("<i8").view(np.uint8)

    def builtin(self, precise: bool = False) -> Callable[..., Any]:
        """It writes items of an argument, which the usual plan does not support."""

        def run(*args: Any) -> Any:
            self.result_type(*args)
            cmd, inputs = self.operands(args)
            new, *results = self.compute(int(cmd), tuple(x._array for x in inputs))
            for parameter, number in zip(inputs, new):
                parameter._write(np.full(parameter.shape, number))
            return tuple(map(wrap, results))

        return run

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        seed, offset, other = draw(), draw.between(0, 999), draw.between(1, 2**40)
        yield from (call(cmd, (seed, offset, other)) for cmd in (STEP, MANUAL_SEED))
        yield from (call(cmd, (seed, offset)) for cmd in (GET_STATE, INITIAL_SEED))
        yield call(SET_STATE, (seed, offset, draw.between(0, 255, (16,), dtypes.uint8)))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("there is no such command", 6, (draw(), draw()))
        yield refused("the step is missing", STEP, (draw(), draw()))
