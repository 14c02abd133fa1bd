"""What the attention ops share: their arguments by name, and how their samples are built."""

from types import SimpleNamespace

from ...base import *
from ...base.naming import named
from .drawing import Extent
from .masks import UNLIMITED

Given = Any
"""The attributes and arguments of one call, as the attributes of an object."""
Form = dict[str, Any]
"""The options of a sample. Of a tensor, and of an option that depends on sizes, only its presence counts."""
Ties = Iterator[tuple[str, Any]]

_LARGEST_TILE = 128


def has(form: Form, name: str) -> bool:
    return form.get(name) is not None


def has_window(form: Form) -> bool:
    return form.get("pre_tokens", UNLIMITED) < UNLIMITED


def is_blank(x: Any) -> bool:
    """Whether it is a tensor that has no data yet."""
    return isinstance(x, MetaTensor)


def any_finite(result: Array, answer: Array, is_blind: Callable[[], Array]) -> Array:
    """`result`, in which a row that sees no key may hold anything but NaN and infinities.

    `is_blind` tells those rows, since zeros in the answer may also come from values of zero. It may be slow.
    """
    is_free = (answer == 0) & (result != 0) & np.isfinite(result)
    return np.where(is_free & is_blind(), answer, result) if is_free.any() else result


class Named(Op):
    """An op with so many arguments that its helpers take them by name."""

    dtypes = FLOATS
    # What a hidden NaN does depends on which tiles a kernel skips, and huge scores overflow in any kernel.
    omits = all_but("plain", "spread", "large")
    masks = ("attn_mask",)
    errs_by_rows = True

    ABSENT: ClassVar[dict[str, Any]] = {}
    """What stands for the options that others of its family have, and that it lacks."""

    def given(self, *args: Any) -> Given:
        return SimpleNamespace(**self.ABSENT | options_of(self, *args))

    def gathered(self, arguments: dict[str, Any]) -> Given:
        """The same from the `locals()` of `compute`."""
        return self.given(*(arguments[name] for name in signature_of(type(self)).names))

    def precisely(self, query: Array, *rest: Any) -> Given:
        """The same from the arguments of `reconciled`. The formula computes in the dtype of the query."""
        return self.given(double(query), *rest)


class Attending(Named):
    """An op whose tensors are tied to each other by heads, lengths, masks and tables.

    A subclass lists its `FORMS`, gives their types in `_types`, and the data of tied tensors in `_ties`.
    """

    FORMS: ClassVar[Sequence[Form]] = ({},) * 4
    USUAL: ClassVar[dict[str, int]] = {}
    """The sizes that kernels of this op are often fixed to. Calls in the largest tiles have them."""

    @classmethod
    def _types(cls, draw: Draw, form: Form, extent: Extent) -> dict[str, Any]:
        """The attributes and arguments of a sample, with a MetaTensor for each tensor."""
        raise NotImplementedError

    @classmethod
    def _ties(cls, draw: Draw, given: Given) -> Ties:
        """The data of tensors that must fit the rest of the call. Each is in `given` once it is yielded."""
        yield from ()

    @classmethod
    def _most_queries(cls, form: Form) -> int:
        return cls.longest_axis

    @classmethod
    def _form(cls, sample: Case) -> Form:
        return named(cls, sample)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        is_whole = draw.flavour == "plain" and draw.dtype is not dtypes.float64
        forms = list(cls.FORMS) if is_whole else [cls.FORMS[i] for i in draw.rng.permutation(len(cls.FORMS))]
        for form in forms[: None if is_whole else 12 if draw.flavour == "plain" else 4]:
            yield cls._built(draw, form, Extent.small(draw, cls._most_queries(form)))
        for form in forms[:2] if draw.flavour == "plain" else ():  # one tensor can be query, key and value
            length = min(4, cls._most_queries(form))
            yield cls._built(draw, form, Extent(2, 2, 2, length, length, 8))

    @classmethod
    def sample_resized(cls, draw: Draw, sample: Case, length: int, tile: int) -> Case:
        form = cls._form(sample)
        extent = Extent.real(draw, cls._most_queries(form), length, tile)
        return cls._built(draw, form, attrs.evolve(extent, **cls.USUAL) if tile == _LARGEST_TILE else extent)

    @classmethod
    def sample_ties(cls, draw: Draw, given: dict[str, Any]) -> dict[str, Array]:
        known, ties = SimpleNamespace(**cls.ABSENT | given), {}
        for name, values in cls._ties(draw, known):
            x, shape = cast(values, given[name].dtype), given[name].shape
            ties[name] = x if x.shape == shape else x.reshape(shape)
            setattr(known, name, ties[name])
        return ties

    @classmethod
    def _built(cls, draw: Draw, form: Form, extent: Extent) -> Case:
        """Only the query has the flavour, so that the scores have it too, and not its square."""
        case, signature = by_name(cls, call(), **cls._types(draw, form, extent)), signature_of(cls)
        given = options_of(cls(**case.attributes), *signature.filled(case.args))
        given |= cls.sample_ties(draw, given)

        def data(name: str) -> Any:
            source = draw if name == signature.names[0] else draw.plain
            return mapped(lambda x: source(x.shape, x.dtype) if is_blank(x) else x, given[name])

        return call(*map(data, signature.names), **case.attributes)

    @classmethod
    def _valid(cls, draw: Draw, **options: Any) -> Case:
        """A sample to make invalid calls of: 2 sequences, 4 heads on 2, 3 queries, 5 keys and 8 features."""
        form = cls.FORMS[0] | options
        return cls._built(draw, form, Extent(2, 4, 2, min(3, cls._most_queries(form)), 5, 8))

    @classmethod
    def _spoiled(cls, case: Case, why: str, **changes: Any) -> Case:
        return by_name(cls, case, **changes).refused(why)


class AttendingGradient(Named, Gradient):
    """The gradient of such an op. Its arguments have the names of the forward op's."""

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        """Kernels differ in the statistics of a row that sees no key, so it gets some that suit them all."""
        results = dict(zip(cls.of.result_names, forward.y))
        is_blind = results["softmax_sum"] == 0
        for name, harmless in (("softmax_max", 0), ("softmax_sum", 1)):
            results[name] = np.where(is_blind, np.float32(harmless), results[name])
        return super().from_forward(attrs.evolve(forward, y=tuple(results.values())))
