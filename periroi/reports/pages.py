"""Fills a page's template. Every value is escaped, so users' text stays text."""

from pathlib import Path

import jinja2

from periroi.io.files import replacing


def write_page(path: Path, template: str, **values: object) -> None:
    loader = jinja2.PackageLoader("periroi", "reports")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["thousands"] = "{:,}".format
    with replacing(path) as partial:
        partial.write_text(environment.get_template(template).render(values), encoding="utf-8", errors="replace")
