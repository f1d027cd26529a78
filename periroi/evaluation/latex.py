"""Tables for LaTeX."""

import re

from periroi.evaluation.figures import MINUS, Cell
from periroi.evaluation.tables import Table

_LONG_HEADING = 9  # Letters, past which a heading is set on several lines.
_ESCAPES = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "\u2032": "$'$",
    MINUS: "$-$",
    "±": r"$\pm$",
    "\n": " ",
}
_SPECIAL = re.compile("|".join(map(re.escape, _ESCAPES)))


def latex_table(table: Table, remark: str) -> str:
    """Return a tabular for booktabs, with each interval below its figure. The `remark` is a start for its caption."""
    width = len(table.headings)
    corner, *headings = table.headings
    text = [
        r"% Needs \usepackage{booktabs}.",
        f"% {remark}",
        rf"\begin{{tabular}}{{l{'c' * (width - 1)}}}",
        r"\toprule",
        _row(_escaped(corner), *map(_heading, headings)),
    ]
    for block in table.blocks:
        text.append(r"\midrule")
        if block.title:
            text.append(_row(rf"\multicolumn{{{width}}}{{l}}{{\textit{{{_escaped(block.title)}}}}}"))
        for row in block.rows:
            text.append(_row(_escaped(row.label), *(_escaped(cell.value) for cell in row.cells)))
            if any(cell.interval for cell in row.cells):
                text[-1] += "[-0.6ex]"
                text.append(_row("", *map(_interval, row.cells)))
    return "\n".join([*text, r"\bottomrule", r"\end{tabular}", ""])


def _heading(text: str) -> str:
    lines = re.split(r", | (?=at )", text) if len(text) > _LONG_HEADING else [text]
    stacked = r"\\".join(map(_escaped, lines))
    return rf"\shortstack{{{stacked}}}" if len(lines) > 1 else stacked


def _interval(cell: Cell) -> str:
    return rf"{{\scriptsize {_escaped(cell.interval)}}}" if cell.interval else ""


def _row(*cells: str) -> str:
    return " & ".join(cells) + r" \\"


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda mark: _ESCAPES[mark[0]], text)
