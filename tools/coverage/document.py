"""A few kinds of block, written for a terminal or as Markdown. Names from users' files stay text in both."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import attrs

from ..terminal import printable

WIDTH = 80


class Code(str):
    """A name or a value, which may come from anywhere."""


@attrs.frozen
class Mark:
    """A symbol that is clear without colour. A terminal also colours it."""

    sign: str
    style: str


Text = str | Mark | Sequence["Text"]


def codes(names: Iterable[str]) -> list[Text]:
    return [part for name in names for part in (", ", Code(name))][1:]


def one_line(text: str) -> str:
    return printable(text).replace("\n", r"\n")


@attrs.frozen
class Heading:
    text: Text


@attrs.frozen
class Paragraph:
    text: Text


@attrs.frozen
class Table:
    """A column of ints, or one whose head is in `right`, is right-aligned."""

    heads: Sequence[str]
    rows: Sequence[Sequence[Text | int]]
    right: Sequence[str] = ()
    tight: bool = False

    def is_right(self, column: int) -> bool:
        return self.heads[column] in self.right or all(isinstance(row[column], int) for row in self.rows)


@attrs.frozen
class Bullets:
    items: Sequence[Text]


Block = Heading | Paragraph | Table | Bullets


def _parts(text: Text | int) -> list[str | Mark]:
    if isinstance(text, int):
        return [f"{text:,}"]
    return [text] if isinstance(text, str | Mark) else [part for each in text for part in _parts(each)]


def plain(text: Text) -> str:
    return "".join(part.sign if isinstance(part, Mark) else one_line(part) for part in _parts(text))


def _styled(text: Text | int, style: str = "") -> Any:
    import rich.text

    parts = [(part.sign, part.style) if isinstance(part, Mark) else one_line(part) for part in _parts(text)]
    return rich.text.Text.assemble(*parts, style=style)


def _laid_out(block: Table) -> Any:
    import rich.table

    padding = (0, 1 if block.tight else 2, 0, 0)
    table = rich.table.Table(box=None, padding=padding, pad_edge=False, header_style="dim")
    rows = [list(map(_styled, row)) for row in block.rows]
    # A name that is broken over two lines cannot be searched for, so the other columns wrap first.
    names_fit = not block.tight and max((row[0].cell_len for row in rows), default=0) <= WIDTH // 2
    for column, head in enumerate(block.heads):
        is_right = block.is_right(column)
        keeps_whole = is_right or (column == 0 and names_fit)
        table.add_column(head, justify="right" if is_right else "left", overflow="fold", no_wrap=keeps_whole)
    for row in rows:
        table.add_row(*row)
    return table


def as_terminal(blocks: Iterable[Block], colour: bool) -> str:
    import rich.console

    console = rich.console.Console(width=WIDTH, height=25, force_terminal=colour, force_jupyter=False)
    with console.capture() as captured:
        for block in blocks:
            if isinstance(block, Table):
                console.print(_laid_out(block))
            elif isinstance(block, Bullets):
                for item in block.items:
                    for i, line in enumerate(_styled(item).wrap(console, WIDTH - 2)):
                        console.print(_styled("  " if i else "- ") + line, soft_wrap=True)
            else:
                console.print(_styled(block.text, "bold" if isinstance(block, Heading) else ""))
            if not isinstance(block, Heading):
                console.print()
    return "\n".join(line.rstrip() for line in captured.get().rstrip().split("\n"))


def _markdown(text: Text | int) -> str:
    return "".join(
        part.sign if isinstance(part, Mark) else _code(part) if isinstance(part, Code) else part
        for part in _parts(text)
    )


def _code(name: str) -> str:
    """As code, where nothing becomes a link or a mention. Whatever might end the span is an entity."""
    name = one_line(name)
    if re.fullmatch(r"[\w .,:/=+()'-]+", name):
        return f"`{name}`"
    return "<code>" + re.sub(r"[!-/:-@[-`{-~]", lambda mark: f"&#{ord(mark[0])};", name) + "</code>"


def as_markdown(blocks: Iterable[Block]) -> str:
    written = []
    for block in blocks:
        if isinstance(block, Table):
            rule = ["--:" if block.is_right(column) else "---" for column in range(len(block.heads))]
            lines = (f"| {' | '.join(map(_markdown, row))} |" for row in (block.heads, rule, *block.rows))
            written.append("\n".join(lines))
        elif isinstance(block, Bullets):
            written.append("\n".join(f"- {_markdown(item)}" for item in block.items))
        else:
            written.append("### " * isinstance(block, Heading) + _markdown(block.text))
    return "\n\n".join(written) + "\n"
