"""The distinct calls of a model, as cases."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from .... import vm
from ....ops.base import Gradient
from ....ops.base.case import Case
from ....ops.base.draw import Source
from ....registry import UnknownOpError, reference
from ....vm.context import holding_prints
from ....vm.errors import Refusal, counted
from ....vm.function import Site
from ....vm.primitive import Structural
from ....vm.ranks.groups import Groups
from ....vm.values.trees import leaves, mapped
from ..cases.casefile import valid_calls
from ..cases.described import Drawn
from ..cases.layouts import STRIDED, applicable
from ..cases.recipes import as_recipe, is_recipe, made, tensors_of, with_tensors
from ..cases.values import Foreign, plain
from ..partial import PartialRun, run_together
from .typed import blank, cases_for, counted_dtype, labelled

_MOST_SCALARS = 8

Model = Callable[[], tuple[vm.Program, Sequence[Any]]] | Path
"""Loads a program and its inputs; or a case file, such as the calls that a script made."""


class ModelCalls:
    """Each call becomes recipes when it is met, so that few activations are held."""

    def __init__(self, selects: Callable[[str, str], bool], offered: Collection[str], seed: int) -> None:
        self._selects, self._offered, self._seed = selects, offered, seed
        self.cases: list[list[Case]] = []
        """Those of each distinct call."""
        self.notes: list[str] = []
        self.problems: list[str] = []
        self._seen: dict[str, set[str]] = defaultdict(set)
        """For each call, the values that its 0-d tensors had."""
        self._counts = Counter[str]()

    def add(self, models: Sequence[Model]) -> None:
        """If several of them communicate, those are the ranks of one run."""
        ranks = []
        for model in models:
            if isinstance(model, Path):
                self._read(model)
                continue
            program, inputs = model()
            if program.communicates:
                ranks.append((program, inputs))
            else:
                self._run([program], [inputs])
        if ranks:
            self._run(*zip(*ranks))

    def _read(self, path: Path) -> None:
        for case in valid_calls(path):
            self.enter(made(case))

    def _run(self, programs: Sequence[vm.Program], inputs: Sequence[Any]) -> None:
        runs = [PartialRun(program, self._visit) for program in programs]
        with holding_prints():
            run_together(runs, inputs, Groups(programs)) if len(runs) > 1 else runs[0].run(inputs[0])
        for run in runs:
            self._note(run)

    def _note(self, partial: PartialRun) -> None:
        self.problems += partial.bugs.values()
        if partial.unknown:
            self.problems.append(
                f"the program has an {UnknownOpError.of(partial.unknown, reference.names())}"
            )
        if partial.skipped:
            self.notes.append(
                f"Not tested, since an earlier result is missing: {counted(partial.skipped, 'call')}"
            )

    def _visit(self, _: Site, op: vm.Primitive, args: Sequence[Any], run: Callable[[], Any]) -> Any:
        values = plain(tuple(op.operands(args)))
        is_kernel = hasattr(op, "samples") and not isinstance(op, Structural)
        if is_kernel and not any(isinstance(leaf, Foreign) for leaf in leaves(values)):
            self.enter(Case(values, plain(op.attributes), op=op.name))
        return run()

    def enter(self, call: Case) -> None:
        """Take a call that has its data, unless one like it was taken."""
        own = Case(call.args, call.attributes, op=call.op)
        is_gradient = issubclass(reference.primitive(own.op), Gradient)
        recipe = as_recipe(attrs.evolve(own, sources=(Source("plain"),) * len(own.arrays())), 0)
        blanks = [blank(x.dtype, x.shape) if isinstance(x, Drawn) else x for x in tensors_of(recipe)]
        typed = counted_dtype(with_tensors(own, blanks))
        seen = self._seen[repr((own.op, mapped(_key, (typed.args, typed.attributes)), call.layouts))]
        if not is_gradient and any(x.shape for x in blanks):  # a factor or an exponent may choose a fast path
            typed = with_tensors(typed, (x if x.shape else np.array(y) for x, y in zip(blanks, own.arrays())))
        if (scalars := repr(mapped(_key, typed.args))) in seen or len(seen) == _MOST_SCALARS:
            return
        seen.add(scalars)
        label = f"like.{self._counts[own.op]}"
        self._counts[own.op] += 1
        if not self._selects(typed.op, typed.dtype):
            return
        if own.op not in self._offered or own.primitive().communicates:
            self.cases.append([labelled(typed, label)])
            return
        try:
            cases = cases_for(typed, label, self._seed)
        except Refusal:
            cases = [labelled(with_tensors(typed, map(np.array, own.arrays())), label)]
        self.cases.append([_with_layouts(case, call.layouts) for case in cases])


def _with_layouts(case: Case, layouts: Mapping[int, str]) -> Case:
    """A gradient's tensors depend on each other, so none of them is made to repeat."""
    laid = attrs.evolve(case, layouts={i: x for i, x in layouts.items() if x in STRIDED or not case.dy})
    if not laid.layouts:
        return case
    return attrs.evolve(case, layouts=applicable(made(laid) if is_recipe(laid) else laid).layouts)


def _key(leaf: Any) -> Any:
    return (leaf.dtype.name, leaf.tolist()) if isinstance(leaf, np.ndarray) else leaf
