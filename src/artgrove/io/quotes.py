"""Polars parses only the quotes of RFC 4180. People also write `a, "b"` and `5" nail`."""

import re
from collections.abc import Iterator

import polars as pl


def has_spaced_quotes(text: str, mark: str) -> bool:
    """Polars would take such a quote for part of the cell, with no error."""
    spaced = pl.Series([text]).str.contains(' "', literal=True).item()
    return spaced and _matches(text, rf'(?s:.*[\U{ord(mark):08x}\n])? +"(?s:.*)')


def standard_quotes(text: str, mark: str, later: Iterator[str], row: int) -> str:
    """Lines from number `row` on, with as many `later` lines as close an open quote."""
    end = rf"\U{ord(mark):08x}\n"  # of a cell
    if '"' not in text:
        return text
    if _matches(text, rf'(?:(?: *(?:"[^"]*")+|[^"{end}]*)[{end}])*'):
        if not has_spaced_quotes(text, mark):
            return text
        return pl.Series([text]).str.replace_all(rf'(^|[{end}]) *((?:"[^"]*")+)', "$1$2").item()
    inside = '[^"]*(?:""[^"]*)*'
    cell = rf' *(?:(?:"{inside}"[^"{end}]|[^" {end}])[^{end}]*|"{inside}")?'
    ends_open = rf'(?:{cell}[{end}])* *"{inside}'
    if _matches(text, ends_open):
        lines = [text]
        for line in later:
            lines.append(line)
            if '"' in line and not _matches(f'"{line}', ends_open):
                break
        text = "".join(lines)

    def requoted(match: re.Match[str]) -> str:
        quoted, rest = match.groups("")
        # A stray quote would otherwise swallow the rows below it.
        if rest.startswith('"') or (rest and "\n" in quoted):
            line = row + text.count("\n", 0, match.start())
            raise ValueError(f'Row {line:,} opens a quote (") that is not closed.')
        return '"' + quoted + rest.replace('"', '""') + '"'

    has_quote = rf'(?<![^{end}])(?=[^"{end}]*")[ \ufeff]*(?:"({inside})"(?!"))?([^{end}]*)'
    return re.sub(has_quote, requoted, text)


def _matches(text: str, pattern: str) -> bool:
    """Polars matches a whole batch many times as fast as `re`."""
    return pl.Series([text]).str.contains(f"^{pattern}$").item()
