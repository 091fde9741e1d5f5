"""Polars parses only the quotes of RFC 4180. People also write `a, "b"` and `5" nail`."""

import re
from collections.abc import Iterator

import polars as pl


def has_spaced_quotes(text: str, mark: str) -> bool:
    """Polars would take such a quote for part of the cell, with no error."""
    spaced = pl.Series([text]).str.contains(' "', literal=True).item()
    return spaced and _matches(text, rf'(?s:.*[\U{ord(mark):08x}\n])? +"(?s:.*)')


def without_backslashes(text: str, mark: str) -> str:
    """R's `write.table` puts a backslash before a quote in a cell, where others double it."""
    if "\\" not in text or '\\"' not in text:
        return text
    end = rf"\U{ord(mark):08x}\n"
    doubled, escaped = '"[^"]*(?:""[^"]*)*"', r'"((?:[^"\n]*\\")+[^"\n]*)"'
    # A cell that reads either way is standard, except between spaces, which are R's default.
    either = f"{escaped}|{doubled}" if mark == " " else f"{doubled}|{escaped}"

    def requoted(match: re.Match[str]) -> str:
        return '"' + match[1].replace('\\"', '""') + '"' if match[1] else match[0]

    return re.sub(rf"(?<![^{end}])(?:{either})(?![^{end}])", requoted, text)


def with_literal_quotes(text: str, tabs: int, later: Iterator[str]) -> str:
    """Most programs do not quote between tabs, so a cell may start with a quote: `"red, 12 in`.

    That is so where its line, and the lines beside it, each have the `tabs` of a whole row.
    """
    opening = r'(^|\t)( *"(?:[^"\t\n]|"")*)(\t|$)'
    if '"' not in text or not pl.Series([text]).str.contains(f"(?m){opening}").item():
        return text
    lines = text.split("\n")[:-1]
    # A line that opens a quote cannot be told without the next.
    while (not lines[-1].strip(" ") or re.search(opening, lines[-1])) and (line := next(later, "")):
        lines.append(line[:-1])
    series = pl.Series(lines)
    filled = (series.str.strip_chars(" ") != "").arg_true()
    series = series.gather(filled)
    whole = series.str.count_matches("\t", literal=True) == tabs
    beside = whole.shift(1, fill_value=True) & whole.shift(-1, fill_value=True)
    for place in filled.filter(series.str.contains(opening) & whole & beside):
        lines[place] = "\t".join(
            '"' + cell.replace('"', '""') + '"' if re.fullmatch(opening, cell) else cell
            for cell in lines[place].split("\t")
        )
    return "\n".join(lines) + "\n"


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
