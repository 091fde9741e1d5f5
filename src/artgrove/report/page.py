"""Render the sections. Everything is escaped, and the page may neither run nor fetch anything."""

from functools import partial
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from artgrove.io.atomic import replacing
from artgrove.io.text import amount, percent, shortened
from artgrove.report.sections import Training, sections_of


def write_report(training: Training, path: Path) -> None:
    environment = Environment(
        loader=PackageLoader("artgrove.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": partial(percent, absent="–"),
        "amount": partial(amount, absent="–"),
        "count": "{:,}".format,
        "short": partial(shortened, most=200),
        "shortened": shortened,
    }
    page = environment.get_template("report.html").render(sections_of(training))
    with replacing(path) as file:
        file.write(page.encode(errors="backslashreplace"))
