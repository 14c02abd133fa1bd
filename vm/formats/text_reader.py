"""Reads the text form, which docs/text-form.md describes. The text is parsed as Python, and never run."""

import ast
import cmath
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

import attrs

from ..calls.inputs import checked_value
from ..context import allowed
from ..errors import FormatError, require
from ..function import Call, Foreign, Function, FunctionName, Local, Name, ParameterName
from ..names import Names
from ..primitive import Primitive
from ..program import Program
from ..values import dtypes
from ..values.meta import MetaTensor
from ..values.monads import IO, U
from ..values.tensor import Parameter, Tensor, meta_of
from ..values.trees import leaves
from .binder import bind_saved, construct
from .overflow import with_watched_values
from .pieces import BadCut, Piece, parsed, parsed_in_pieces

VERSION = 1

_CONSTANTS = {"U": U, "IO": IO, "nan": float("nan"), "inf": float("inf"), "bool_": dtypes.bool_}
_CONSTANTS |= {each.name: each for each in dtypes.NUMBERS}
_DTYPES = {each.name: each for each in dtypes.KNOWN} | {"bool_": dtypes.bool_}
_NUMBER_TYPES = {"bool": bool, "int": int, "float": float}
RESERVED = frozenset([*_CONSTANTS, "Tensor", "Parameter", "stored", "op", "complex", "version"])
QUANTISED = {each.name: each for each in dtypes.QUANTISED}
"""These names are not reserved, since a stored program may use them for its own values."""

Weights = Callable[[str], Mapping[str, Tensor]]


def read_text(text: str, source: str, open_weights: Weights) -> Program:
    """The program in `text`. Messages call it `source`."""
    with suppress(BadCut), _parsed(text, source, parsed_in_pieces) as module:
        return _Reader(source, open_weights).program(module)
    with _parsed(text, source) as module:
        return _Reader(source, open_weights).program(module)


def read_call(text: str) -> tuple[str, tuple[Any, ...], dict[str, Any]]:
    """The op's name, the arguments and the keywords of one call, in which a type may stand for a tensor."""
    source = repr(text if len(text) <= 80 else f"{text[:77]}...")
    reader = _CallReader(source, lambda _: {})
    with _parsed(text.strip(), source) as module:
        match module.body:
            case [ast.Expr(ast.Call(ast.Name(name)) as node) as statement]:
                nodes = [node]
            case [ast.Expr(ast.Call(ast.Call(ast.Name(name), []) as made) as node) as statement]:
                nodes = [made, node]
            case _:
                raise FormatError(f"{source} is not one call, such as Add(float32[2, 3], float32[3])")
        with reader.at(statement):
            return name, tuple(map(reader.value, node.args)), reader.keywords(*nodes)


@contextmanager
def _parsed(text: str, source: str, parse: Callable[[str], ast.Module] = parsed) -> Iterator[ast.Module]:
    try:
        yield parse(text)
    except SyntaxError as error:
        raise FormatError(f"{source}, line {error.lineno or 1}: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise FormatError(f"{source}: an expression is nested too deeply") from None


class _Reader:
    def __init__(self, source: str, open_weights: Weights) -> None:
        self.source, self.open_weights = source, open_weights
        self.weights: Mapping[str, Tensor] | None = None
        self.parameters: dict[str, Tensor] = {}
        self.outer: dict[str, Any] = {}
        self.scope = self.outer
        self.calls: list[Call] | None = None
        self.names = Names()
        self.level, self.deepest = 0, allowed().nesting
        self.lines_before = 0
        """What to add to a node's line number."""
        self.plain_ops: dict[str, Any] = {}
        """Those with no attributes, which their calls can share."""

    @contextmanager
    def at(self, node: ast.stmt) -> Iterator[None]:
        try:
            yield
        except FormatError:
            raise
        except (TypeError, ValueError, OverflowError) as error:
            raise FormatError(f"{self.place(node)}: {error}") from None

    def place(self, node: ast.stmt | ast.expr) -> str:
        return f"{self.source}, line {node.lineno + self.lines_before}"

    def program(self, module: ast.Module) -> Program:
        statements = _without_docstring(module.body)
        match statements[:1]:
            case [ast.Assign([ast.Name("version")], ast.Constant(int(version))) as first]:
                with self.at(first):
                    readable = f"opvm reads up to {VERSION}"
                    require(0 < version <= VERSION, f"this is version {version}, and {readable}")
            case _:
                line = statements[0].lineno if statements else 1
                raise FormatError(
                    f"{self.source}, line {line}: a text program starts with `version = {VERSION}`"
                )
        for statement in statements[1:]:
            with self.at(statement):
                self.declare(statement)
        definitions = [statement for statement in statements if isinstance(statement, ast.FunctionDef)]
        definitions.sort(key=lambda definition: definition.name != "main")
        if not definitions or definitions[0].name != "main":
            raise FormatError(f"{self.source}: there is no function called `main`")
        return Program({each.name: self.function(each) for each in definitions}, self.parameters)

    def declare(self, statement: ast.stmt) -> None:
        match statement:
            case ast.FunctionDef(name):
                self.define(name, FunctionName(name))
            case ast.Assign([ast.Name("weights")], ast.Constant(str(location))):
                require(self.weights is None, "`weights` is given twice")
                self.weights = self.open_weights(location)
            case ast.Assign(
                [ast.Name(variable)], ast.Call(ast.Name("Parameter"), [initial, *rest], keywords)
            ):
                given = [*rest, *(keyword.value for keyword in keywords if keyword.arg == "name")]
                require(len(given) == len(rest) + len(keywords) <= 1, "Parameter takes a tensor and a name")
                name = self.value(given[0]) if given else _stored_key(initial) or variable
                require(isinstance(name, str), "the name of a Parameter must be a string")
                require(name not in self.parameters, f"there are two Parameters called {name!r}")
                self.parameters[name] = Parameter(_tensor(self.value(initial)), name=name)
                self.define(variable, ParameterName(name))
            case _:
                raise ValueError('expected `def`, `name = Parameter(...)` or `weights = "file"`')

    def define(self, name: str, value: Any) -> None:
        if name in RESERVED:
            raise ValueError(f"`{name}` is a reserved name")
        if name in self.scope:
            raise ValueError(f"`{name}` is defined twice; each name is set once")
        self.scope[name] = value

    def function(self, definition: ast.FunctionDef) -> Function:
        self.scope, self.calls = {}, []
        *body, last = _without_docstring(definition.body) or [definition]
        arguments = definition.args
        with self.at(definition):
            extras = (
                arguments.posonlyargs + arguments.kwonlyargs + arguments.defaults + definition.decorator_list
            )
            require(not (extras or arguments.vararg or arguments.kwarg), "a function has plain inputs only")
            for argument in arguments.args:
                self.define(argument.arg, Local(argument.arg))
            inputs = {argument.arg: self.type(argument.annotation) for argument in arguments.args}
            result_type = self.type(definition.returns)
        targets = (each.targets() if isinstance(each, Piece) else [_target(each)] for each in body)
        self.names = Names([*inputs, *filter(None, chain.from_iterable(targets))])
        self.statements(body)
        with self.at(last):
            if not isinstance(last, ast.Return):
                raise ValueError(f"{definition.name} must end with `return`")
            result = self.typed("the result", self.value(last.value) if last.value else None, result_type)
        return Function(definition.name, inputs, with_watched_values(self.calls), result)

    def statements(self, body: list[ast.stmt]) -> None:
        for statement in body:
            if isinstance(statement, Piece):
                self.lines_before = statement.lineno - 2
                self.statements(statement.statements())
                self.lines_before = 0
                continue
            try:
                self.statement(statement)
            except Exception:
                with self.at(statement):  # which would take long to enter for each
                    raise

    def statement(self, statement: ast.stmt) -> None:
        name, node = _target(statement), getattr(statement, "value", None)
        if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Tuple):
            raise ValueError("give the results one name, and take each as `name[0]`")
        if not (name or isinstance(statement, ast.Expr)) or node is None:
            raise ValueError("expected `name = Op(...)`; write branches and loops with Switch and calls")
        scope = ""
        match node:
            case ast.BinOp(ast.Call() as call, ast.MatMult(), ast.Constant(str(scope))):
                node = call
        kind = self.type(getattr(statement, "annotation", None))
        if isinstance(node, ast.Call) and not _is_literal(node):
            value = self.call(node, name, kind, scope)
        else:
            value = self.typed(f"`{name}`", self.value(node), kind)
        if name:
            self.define(name, value)

    def typed(self, subject: str, value: Any, kind: Any) -> Any:
        """`value` with a declared type. That of a constant is checked now, and any other by `verify`."""
        if kind is None:
            return value
        if not isinstance(value, Name):
            checked_value(subject, kind, value)
            return value
        if self.calls and value == Local(self.calls[-1].name) and self.calls[-1].type is None:
            self.calls[-1] = attrs.evolve(self.calls[-1], type=kind)
            return value
        return self.add(*construct("Depend", {}, (value, None)), kind=kind)

    def call(self, node: ast.Call, name: str | None = None, kind: Any = None, scope: str = "") -> Local:
        args = list(map(self.value, node.args))
        match node.func:
            case ast.Name(op) if self.is_op(op) and not (scope or node.keywords):
                callee = self.plain_op(op)
            case ast.Name(op) if self.is_op(op):
                callee, args = (bind_saved if scope else construct)(op, self.keywords(node), args)
            case ast.Call(ast.Name("op"), [ast.Constant(str(op))]) as named:
                callee, args = construct(op, self.keywords(named, node), args)
            case ast.Call(ast.Name(op), []) as made if self.is_op(op):
                callee, args = construct(op, self.keywords(made, node), args)
            case _:
                callee = self.value(node.func)
                require(isinstance(callee, Name | Primitive), f"`{_shown(node.func)}` is not a function")
                require(not node.keywords, "a function takes its arguments by position")
        if isinstance(callee, Foreign):
            callee._found_at = self.place(node)
        return self.add(callee, args, name, kind, scope)

    def plain_op(self, name: str) -> Any:
        op = self.plain_ops.get(name) or construct(name, {}, ())[0]
        if isinstance(op, Primitive) and op.is_shareable:
            self.plain_ops[name] = op
        return op

    def is_op(self, name: str) -> bool:
        return name not in self.scope and name not in self.outer

    def add(
        self, callee: Any, args: Any, name: str | None = None, kind: Any = None, scope: str = ""
    ) -> Local:
        if self.calls is None:
            raise ValueError("a call must be inside a function")
        self.calls.append(Call(name or self.names.result_of(callee.name), callee, tuple(args), kind, scope))
        return Local(self.calls[-1].name)

    def keywords(self, *nodes: ast.Call) -> dict[str, Any]:
        given = [keyword for node in nodes for keyword in node.keywords]
        values = {keyword.arg: self.value(keyword.value) for keyword in given if keyword.arg}
        require(len(values) == len(given), "each attribute is written once, as `name=value`")
        return values

    def value(self, node: ast.expr) -> Any:
        if self.level > self.deepest:
            allowed().check_nesting(self.level)
        if type(node) is ast.Name and node.id in self.scope:
            return self.scope[node.id]
        self.level += 1
        value = self._value(node)
        self.level -= 1
        return value

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(None | bool() | int() | float() | complex() | str() as constant):
                is_finite = not isinstance(constant, float | complex) or cmath.isfinite(constant)
                require(is_finite, "a number is beyond the range of float64; write `inf` if that is meant")
                return constant
            case ast.Name(name):
                for known in (self.scope, self.outer, _CONSTANTS, QUANTISED):
                    if name in known:
                        return known[name]
                raise ValueError(f"`{name}` is not defined before its use")
            case ast.UnaryOp(ast.USub(), operand) if isinstance(
                number := self.value(operand), int | float | complex
            ):
                return -number
            case ast.Tuple(items) | ast.List(items):
                values, is_list = list(map(self.value, items)), isinstance(node, ast.List)
                if any(isinstance(value, Name | Tensor) for value in values) and self.calls is not None:
                    return self.add(*construct("make_list" if is_list else "MakeTuple", {}, values))
                return values if is_list else tuple(values)
            case ast.Dict(keys, items) if all(isinstance(key, ast.Constant) for key in keys):
                table = {self.value(key): self.value(item) for key, item in zip(keys, items) if key}
                require(len(table) == len(keys), "a dict has one key twice")
                require(not any(isinstance(x, Name) for x in leaves(table)), "a dict holds constants only")
                return table
            case ast.Subscript(items, index) if not isinstance(index, ast.Slice | ast.Tuple):
                return self.add(*construct("TupleGetItem", {}, (self.value(items), self.value(index))))
            case ast.Call():
                return self.literal(node) if _is_literal(node) else self.call(node)
        raise ValueError(f"`{_shown(node)}` is not allowed; write a name, a constant or a call, as Add(x, y)")

    def literal(self, node: ast.Call) -> Any:
        match node.func, node.args, node.keywords:
            case ast.Name("op"), [ast.Constant(str(name))], _:
                op, late = construct(name, self.keywords(node), ())
                require(not late, "the attributes of an op that is used as a value must be constants")
                return op
            case ast.Name("complex"), [real, imaginary], []:
                return complex(self.value(real), self.value(imaginary))
            case ast.Name("Tensor"), [values], []:
                return _tensor(self.value(values))
            case ast.Name("Tensor"), [values, ast.Name() as dtype], []:
                return _tensor(self.value(values), dtypes.dtype(self.value(dtype)))
            case ast.Name("Tensor"), [ast.List([]), ast.Subscript() as kind], []:
                empty = self.type(kind)
                require(empty.is_known and not empty.size, "a Tensor with no values needs a size of 0")
                return Tensor(dtype=empty.dtype, shape=empty.shape)
            case ast.Name("stored"), [ast.Constant(str(key)), ast.Subscript() as kind], []:
                weights = self.weights or {}
                require(key in weights, f"the weights file has no tensor called {key!r}")
                found, declared = meta_of(weights[key]), self.type(kind)
                require(declared.admits(found), f"{key!r} is declared as {declared}, but stored as {found}")
                return Tensor(weights[key])
        raise ValueError(f"`{_shown(node)}` has the wrong arguments; write a tensor as Tensor([1, 2], int32)")

    def type(self, node: ast.expr | None) -> Any:
        match node:
            case None | ast.Constant(None):
                return None
            case ast.Name(name) if name in _NUMBER_TYPES:
                return _NUMBER_TYPES[name]
            case ast.Tuple(items):
                return tuple(map(self.type, items))
            case ast.Subscript(ast.Name(name), sizes) if dtype := _DTYPES.get(name):
                if isinstance(sizes, ast.Constant) and sizes.value is Ellipsis:
                    return MetaTensor(dtype, None)
                shape = map(self.value, sizes.elts if isinstance(sizes, ast.Tuple) else [sizes])
                return MetaTensor(dtype, [None if type(n) is int and n == -1 else n for n in shape])
        raise ValueError(f"`{_shown(node)}` is not a type; write float32[2, 3], or float32[()] for 0-d")


class _CallReader(_Reader):
    def _value(self, node: ast.expr) -> Any:
        return self.type(node) if isinstance(node, ast.Subscript) else super()._value(node)

    def call(self, node: ast.Call, name: str | None = None, kind: Any = None, scope: str = "") -> Local:
        raise ValueError(f"`{_shown(node)}` is not allowed here; write a type, a constant or a Tensor")


def _tensor(values: Any, dtype: dtypes.DType | None = None) -> Tensor:
    """The tensor of a literal. Its floats are rounded, and any other change of a value is refused."""
    if isinstance(values, Tensor) and dtype is None:
        return values
    tensor = Tensor(values, dtype)
    written = leaves(values.tolist() if isinstance(values, Tensor) else values)
    for given, held in zip(written, leaves(tensor.tolist())):
        is_rounded = (
            tensor.dtype.kind in ("c" if complex(given).imag else "fc")
            and cmath.isfinite(given) == cmath.isfinite(held)
            and bool(given) == bool(held)
        )
        require(is_rounded or given == held, f"{tensor.dtype.name} cannot hold the value {given}")
    return tensor


def _is_literal(node: ast.Call) -> bool:
    return isinstance(node.func, ast.Name) and node.func.id in RESERVED


def _stored_key(node: ast.expr) -> str | None:
    match node:
        case ast.Call(ast.Name("stored"), [ast.Constant(str(key)), *_]):
            return key
    return None


def _target(statement: ast.stmt) -> str | None:
    match statement:
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return name
    return None


def _without_docstring(statements: list[ast.stmt]) -> list[ast.stmt]:
    match statements:
        case [ast.Expr(ast.Constant(str())), *rest]:
            return rest
    return statements


def _shown(node: ast.expr) -> str:
    text = ast.unparse(node)
    return text if len(text) <= 60 else f"{text[:57]}..."
