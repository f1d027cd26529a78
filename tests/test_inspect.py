import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from helpers import invent, rows, write, write_rows

import periroi


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += " " + " ".join(data.split())

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


def test_the_page_is_offline_and_shows_users_text_as_text(photos):
    write(photos / "grace/broken.jpg", "x")
    labels = write("labels.csv", "subject,gender,<b>note\n007,F,<script>alert(1)</script>\ngrace,F,=1+1\n")
    manifest = periroi.crop(photos, labels=labels).manifest
    summary = periroi.inspect("photos")
    page = Page(summary.page)
    assert (summary.page, summary.eyes, summary.people, summary.rejections) == (
        Path("manifests/photos/inspect.html"),
        4,
        2,
        1,
    )
    assert re.search(r"female +4 +2", page.text)
    assert all(text in page.text for text in ("<script>alert(1)</script>", "<b>note", " =1+1", "unsupported: 1"))
    assert not page.all("script")
    assert all(
        value.startswith(("data:", "#"))
        for _, found in page.tags
        for key, value in found.items()
        if key in ("src", "href")
    )
    worst_first = sorted(rows(manifest), key=lambda row: -float(row["corner_error"]))
    assert [image["alt"] for image in page.all("img")] == [row["path"] for row in worst_first]


def test_corners_are_drawn_where_the_roi_rule_puts_them(photos):
    periroi.crop(photos)
    circles = Page(periroi.inspect("photos").page).all("circle")
    corners = sorted(float(circle["cx"]) for circle in circles if circle["class"] != "iris")
    assert corners == pytest.approx([80 - 160 / 4.8] * 4 + [80 + 160 / 4.8] * 4, abs=1)


def test_the_page_does_not_grow_with_the_manifest():
    sizes = []
    for people in 50, 500:
        write_rows("manifests/a/manifest.csv", [row | {"confidence": "0,5"} for row in invent("a", people)])
        sizes.append(periroi.inspect("a").page.stat().st_size)
    assert sizes[1] < 1.05 * sizes[0]


def test_a_bare_or_empty_manifest_gets_a_page():
    assert periroi.inspect(write("mine.csv", "path,subject\nlost.png,ann\n")).people == 1
    write("in/a.jpg", "x")
    periroi.crop("in")
    assert "unsupported: 1" in Page(periroi.inspect("in").page).text
