"""Parses a long text program piece by piece, since its syntax tree is fifty times as large as its text.

Each long run of assignments in a function is cut out, and a marker takes its place. The lines are told by
their looks alone, so the cut may be wrong, as within a string. Then a part does not parse or a marker is no
statement, and the text is parsed whole.
"""

import ast
import re
import uuid
import warnings
from collections.abc import Iterator

_LINES = 1000
_ASSIGNMENT = r"    ([A-Za-z_]\w*) ?[=:][^\r\n;=][^\r\n;]*\r?\n"
_RUN = re.compile(rf"^(?:{_ASSIGNMENT}){{{_LINES}}}|^(?:{_ASSIGNMENT})+", re.MULTILINE | re.ASCII)
_TARGETS = re.compile(f"^{_ASSIGNMENT}", re.MULTILINE | re.ASCII)


class BadCut(Exception):
    """The text must be parsed whole."""


class Piece(ast.stmt):
    """Stands for the statements in `text`."""

    text: str

    def targets(self) -> list[str]:
        return _TARGETS.findall(self.text)

    def statements(self) -> list[ast.stmt]:
        """Their lines count from 2."""
        try:
            [block] = parsed(f"if 1:\n{self.text}").body
        except (SyntaxError, ValueError):
            raise BadCut from None
        if not isinstance(block, ast.If) or len(block.body) != _LINES:
            raise BadCut
        return block.body


def parsed(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python's advice on escapes and the like is not about this form
        return ast.parse(text)


def parsed_in_pieces(text: str) -> ast.Module:
    """The syntax tree, with a Piece for each long run of assignments."""
    stem, cut = f"_{uuid.uuid4().hex}_", {}

    def marker(run: re.Match[str]) -> str:
        if run[0].count("\n") < _LINES:
            return run[0]
        cut[name := f"{stem}{len(cut)}"] = run[0]
        return f"    {name}" + "\n" * _LINES

    def restored(body: list[ast.stmt]) -> Iterator[ast.stmt]:
        for statement in body:
            match statement:
                case ast.Expr(ast.Name(name)) if name in cut:
                    piece = Piece()
                    piece.lineno, piece.text = statement.lineno, cut.pop(name)
                    yield piece
                case _:
                    yield statement

    try:
        module = parsed(_RUN.sub(marker, text))
    except SyntaxError:
        raise BadCut from None
    for definition in module.body:
        if isinstance(definition, ast.FunctionDef) and not isinstance(definition.body[-1], ast.Expr):
            definition.body = list(restored(definition.body))
    if cut:
        raise BadCut
    return module
