"""The page of `train --report`, as a file and as headless Chromium lays it out."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from commands import refusal, run

ODD = [
    "<b>x</b>",
    "[red]",
    "$x^$",
    'O\'Neil "a"',
    "<script>1</script>",
    "日本語",
    "مرحبا",
    "W" * 150,
]
BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
# The pages forbid scripts, so this one looks at them from outside.
PROBE = """<body><script>
function look(frame) {
  const page = frame.contentDocument, all = (query) => [...page.querySelectorAll(query)];
  const fold = all("#hierarchy details:not([open]) > summary").find((one) => one.checkVisibility());
  const shown = () => all("#hierarchy bdi").filter((one) => one.checkVisibility()).length;
  const before = shown();
  fold?.click();
  return {
    opened: shown() - before,
    texts: [...new Set(all("bdi").map((one) => one.textContent))],
    sections: all("section").map((one) => one.id),
    strangers: all("b, script, img, iframe").length,
    fetched: frame.contentWindow.performance.getEntriesByType("resource").length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    height: page.body.scrollHeight,
  };
}
onload = () => document.body.textContent =
  JSON.stringify([...document.querySelectorAll("iframe")].map(look));
</script>"""


def trained(folder, name, table, *flags):
    data, page = folder / f"{name}.csv", folder / f"{name}.html"
    table.write_csv(data)
    arguments = ("--target", table.columns[-1], "--out", folder / name, "--report", page)
    return run("train", data, *arguments, "--json", *flags).json(), page


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder, generator = tmp_path_factory.mktemp("pages"), np.random.default_rng(0)
    numbers = generator.random((400, len(ODD)))
    odd = pl.DataFrame(numbers, ODD)
    labels = np.array(ODD)[numbers.argmax(axis=1)]
    centres = generator.random((200, 5))
    many = pl.DataFrame(centres.repeat(5, axis=0) + generator.normal(0, 0.05, (1000, 5)))
    names = np.char.add("a class with a long name, ", np.arange(200).repeat(5).astype(str))
    wide = pl.DataFrame(generator.integers(0, 256, (60, 784)))
    return {
        "odd": trained(folder, "odd", odd.with_columns(pl.Series("</title>", labels))),
        "many": trained(folder, "many", many.with_columns(y=names), "--model", "artmap"),
        "wide": trained(folder, "wide", wide.with_columns(y=wide[:, 3] > 99), "--model", "artmap"),
        "amounts": trained(folder, "amounts", odd.with_columns(y=odd[:, 0] + odd[:, 3])),
        "pass": trained(folder, "pass", odd.with_columns(y=odd[:, 0]), "--model", "pass"),
    }


def words_of(page):
    return html.unescape(re.sub("<[^>]*>", "", page.read_text("utf-8")))


def test_the_page_has_the_commands_scores_and_stands_alone(pages):
    for result, page in pages.values():
        score, source = result["held_out"], page.read_text("utf-8")
        assert f"{score.get('accuracy', score.get('hit_rate')):.1%}" in words_of(page)
        assert f"{score['rows']} held-out rows" in words_of(page)
        assert page.stat().st_size < 500_000
        assert not re.search(r"https?:|src=|url\(|@import|<script|<b>", source)


@pytest.mark.skipif(BROWSER is None, reason="Chromium is not installed")
def test_in_a_browser(pages):
    folder = pages["odd"][1].parent
    views = [(name, width) for name in pages for width in (1200, 400)]
    frames = (f'<iframe src="{name}.html" width={width}></iframe>' for name, width in views)
    (folder / "probe.html").write_text(PROBE + "".join(frames))
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync", "dump-dom"]
    flags += ["disable-background-networking", "disable-component-update"]
    flags += ["allow-file-access-from-files", f"user-data-dir={folder / 'profile'}"]
    flags += ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [BROWSER, *(f"--{flag}" for flag in flags), (folder / "probe.html").as_uri()]
    dump = subprocess.run(command, capture_output=True, check=True, timeout=180).stdout.decode()
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dump, re.DOTALL)[1]))
    for (name, width), page in zip(views, seen, strict=True):
        assert (page["strangers"], page["fetched"], page["overflow"]) == (0, 0, 0), (name, width)
        assert width < 1200 or page["height"] < 6000
        sections = ["scores", "confusions", "rules", "importances", "reasons", "hierarchy", "table"]
        if name == "amounts":
            assert page["sections"] == ["scores", "importances", "reasons", "table"]
        elif name == "pass":
            assert page["sections"] == ["scores", "rules", "importances", "table"]
        else:
            flat = name != "odd"  # and so without contributions
            assert page["sections"] == [one for one in sections if not (flat and one == "reasons")]
            assert (page["opened"] > 0) != flat  # these networks have only boxes too small to show
        assert name not in ("odd", "amounts") or set(ODD) <= set(page["texts"])


def test_too_few_rows_still_give_a_page(tmp_path):
    table = pl.DataFrame({"x": [1, 2, 3], "y": ["a", "b", "c"]})
    assert "no score" in words_of(trained(tmp_path, "tiny", table)[1])


def test_a_report_never_replaces_the_model_or_a_table(tmp_path):
    command = ("train", "--example", "letter", "--out", tmp_path / "m.html", "--report")
    assert "--report and --out" in refusal(*command, tmp_path / "m.html")
    assert "ends in .html" in refusal(*command, tmp_path / "other.csv")
    assert "does not exist" in refusal(*command, tmp_path / "no" / "r.html")
    assert not list(tmp_path.iterdir())
