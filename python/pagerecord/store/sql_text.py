"""Finds the constants in SQL, and the field that each is compared with.

SQLite knows nothing of float32, uint64 or dates. So a constant that is compared directly with a field is
taken out of the text and bound as a parameter, in the form that the field's values have.
"""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

from .._arguments import show
from ..errors import QueryError

_TOKEN = re.compile(
    r"""(?P<space>\s+|--[^\n]*|/\*.*?(?:\*/|\Z))
      |(?P<blob>[xX]'[^']*')
      |(?P<string>'(?:[^']|'')*')
      |(?P<quoted>"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^\]]*\])
      |(?P<number>(?:0[xX][0-9a-fA-F]{1,16}|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)(?![\w.]))
      |(?P<parameter>\?[0-9]*|[:@$\#][\w$\x80-\U0010ffff]+)
      |(?P<word>[\w$\x80-\U0010ffff]+)
      |(?P<operator>->>|->|\|\||<<|>>|<=|>=|==|!=|<>|.)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_BARE_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}\b")
_COMPARISONS = frozenset(("=", "==", "!=", "<>", "<", "<=", ">", ">=", "IS"))
_INTEGER_OPERATORS = frozenset(("%", "&", "|", "<<", ">>", "~"))
# What binds at least as tightly as a comparison, and so makes its neighbour part of a larger operand.
_BINDING = _COMPARISONS | _INTEGER_OPERATORS | {"+", "-", "*", "/", "||", "->", "->>", "."}
_CLAUSES = frozenset(("SELECT", "DISTINCT", "WHERE", "HAVING", "ON", "BY", "WHEN", "THEN", "ELSE"))
_BEFORE_OPERAND = _CLAUSES | {"", "(", ",", "AND", "OR", "NOT"}


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int

    @property
    def symbol(self) -> str:
        """A keyword in upper case, or an operator. No other token has a symbol that means anything."""
        is_plain = self.kind in ("word", "operator", "edge") and self.text.isascii()
        return self.text.upper() if is_plain else self.kind


_EDGE = _Token("edge", "", 0, 0)


class Constant(NamedTuple):
    start: int
    end: int
    parameter: int | str | None  # a position from 0, or a name; None for a literal
    literal: int | float | str | None
    name: str | None  # what it is compared with, which may or may not be a field
    is_list: bool  # a parameter straight after IN


class Parsed(NamedTuple):
    constants: tuple[Constant, ...]  # each parameter, and each literal that is compared with a name
    names: frozenset[str]  # in lower case
    integer_operands: frozenset[str]  # those of the names that stand beside % or a bit operator
    positional: int  # how many parameters it takes by position
    balanced: bool  # no parenthesis closes that it did not open


@functools.lru_cache(maxsize=256)
def parse(sql: str) -> Parsed:
    found = (_Token(m.lastgroup or "", m[0], m.start(), m.end()) for m in _TOKEN.finditer(sql))
    tokens = [_EDGE, *(token for token in found if token.kind != "space"), *[_EDGE] * 4]
    _refuse_slips(sql, tokens)
    compared: dict[int, tuple[int, str]] = {}  # a constant's last token: its first, and the name
    names, integer_operands = set(), set()
    for at, token in enumerate(tokens):
        if token.kind in ("word", "quoted") and tokens[at + 1].symbol not in ("(", "."):
            name = token.text if token.kind == "word" else _unquote(token.text)
            names.add(name.lower())
            if {tokens[_name_start(tokens, at) - 1].symbol, tokens[at + 1].symbol} & _INTEGER_OPERATORS:
                integer_operands.add(name.lower())
            for first, last in _constants_beside(tokens, at):
                compared[last] = (first, name)
    constants = []
    positional = depth = 0
    balanced = True
    for at, token in enumerate(tokens):
        depth += (token.symbol == "(") - (token.symbol == ")")
        balanced = balanced and depth >= 0
        first, other = compared.get(at, (at, None))
        if token.kind == "parameter":
            key: int | str = token.text[1:]
            if token.text[0] == "?":
                key = int(key[:9]) - 1 if key else positional  # type: ignore[index]
                if key < 0:
                    raise QueryError("parameters count from ?1")
                positional = max(positional, key + 1)
            constants.append(
                Constant(token.start, token.end, key, None, other, tokens[at - 1].symbol == "IN")
            )
        elif other is not None:
            literal = _literal(token, negative=tokens[first].symbol == "-")
            constants.append(Constant(tokens[first].start, token.end, None, literal, other, False))
    return Parsed(tuple(constants), frozenset(names), frozenset(integer_operands), positional, balanced)


def _refuse_slips(sql: str, tokens: list[_Token]) -> None:
    """Conditions in the style of Python or pandas, which SQLite takes to mean something else."""
    compared = [False]  # whether the operand so far holds a comparison, for each open parenthesis
    negated = [False]
    for at, token in enumerate(tokens):
        if token.symbol == "(":
            compared.append(False)
            negated.append(tokens[at - 1].symbol == "~")
        elif token.symbol == ")" and len(compared) > 1:
            del compared[-1], negated[-1]
        elif token.symbol in _BEFORE_OPERAND or token.symbol in ("END", ";"):
            compared[-1] = False
        elif token.symbol in _COMPARISONS and token.symbol != "IS":
            if compared[-1] or negated[-1]:
                raise QueryError(
                    "in SQL, comparisons do not chain, and &, | and ~ work on bits; use AND, OR, NOT or "
                    f"BETWEEN, in {show(sql)}"
                )
            compared[-1] = True
        elif token.kind == "number" and (date := _BARE_DATE.match(sql, token.start)):
            raise QueryError(f"{date[0]} would be a subtraction; a date goes in quotes, as '{date[0]}'")


def _unquote(text: str) -> str:
    return text[1:-1] if text[0] == "[" else text[1:-1].replace(text[0] * 2, text[0])


def _literal(token: _Token, negative: bool) -> int | float | str:
    if token.kind == "string":
        return _unquote(token.text)
    number: int | float
    if token.text[:2].lower() == "0x":
        number = int(token.text, 16)
    else:
        number = int(token.text) if token.text.isdigit() and len(token.text) < 300 else float(token.text)
    return -number if negative else number


def _constant_at(tokens: list[_Token], at: int) -> int | None:
    """The last token of the constant that starts here, if one does and stands alone."""
    if tokens[at].symbol in ("+", "-") and tokens[at + 1].kind == "number":
        at += 1
    is_constant = tokens[at].kind in ("number", "string", "parameter")
    return at if is_constant and tokens[at + 1].symbol not in _BINDING - _COMPARISONS else None


def _name_start(tokens: list[_Token], at: int) -> int:
    """The first token of a name, which is its table's if it has one."""
    return at - 2 if tokens[at - 1].symbol == "." and at > 2 else at


def _constants_beside(tokens: list[_Token], at: int) -> list[tuple[int, int]]:
    """The first and last token of each constant that the name at `at` is directly compared with."""
    start, end = _name_start(tokens, at), at
    while tokens[start - 1].symbol == "(" and tokens[end + 1].symbol == ")":
        if tokens[start - 2].symbol not in _BEFORE_OPERAND | _COMPARISONS:
            break
        start, end = start - 1, end + 1
    before = tokens[start - 1].symbol
    if (before in _COMPARISONS or before == "BETWEEN") and tokens[end + 1].symbol not in _BINDING:
        last = start - 2 - (before == "BETWEEN" and tokens[start - 2].symbol == "NOT")
        for first in (last - 1, last):
            if (
                first > 0
                and tokens[first - 1].symbol in _BEFORE_OPERAND
                and _constant_at(tokens, first) == last
            ):
                return [(first, last)]
    return [] if before in _BINDING else _constants_after(tokens, end + 1)


def _constants_after(tokens: list[_Token], at: int) -> list[tuple[int, int]]:
    at += tokens[at].symbol == "NOT"
    operator = tokens[at].symbol
    at += 1
    if operator == "IS":
        at += tokens[at].symbol == "NOT"
        if tokens[at].symbol == "DISTINCT" and tokens[at + 1].symbol == "FROM":
            at += 2
    starts = []
    if operator in _COMPARISONS or (operator == "IN" and tokens[at].kind == "parameter"):
        starts = [at]
    elif operator == "BETWEEN":
        starts = [at, *_after_each(tokens, at, "AND")[:1]]
    elif operator == "IN" and tokens[at].symbol == "(" and tokens[at + 1].symbol != "SELECT":
        starts = [at + 1, *_after_each(tokens, at + 1, ",")]
    return [found for start in starts if (found := _operand_at(tokens, start)) is not None]


def _operand_at(tokens: list[_Token], at: int) -> tuple[int, int] | None:
    """The first and last token of a constant that is a whole operand, within any parentheses."""
    first = at
    while tokens[first].symbol == "(":
        first += 1
    last = _constant_at(tokens, first)
    if last is None:
        return None
    end = last + 1 + first - at
    if any(token.symbol != ")" for token in tokens[last + 1 : end]):
        return None
    return None if tokens[end].symbol in _BINDING - _COMPARISONS else (first, last)


def _after_each(tokens: list[_Token], at: int, separator: str) -> list[int]:
    """The token after each separator, up to the end of the parentheses that `at` is in."""
    found: list[int] = []
    depth = 0
    while tokens[at] is not _EDGE and depth >= 0 and not (found and separator == "AND"):
        depth += (tokens[at].symbol == "(") - (tokens[at].symbol == ")")
        if depth == 0 and tokens[at].symbol == separator:
            found.append(at + 1)
        at += 1
    return found
