"""The review page's server, its guards, and the page itself in a real browser."""

import contextlib
import http.client
import json
import queue
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import browsers
import numpy as np
import psutil
import pytest
from browsers import review_command, settle
from helpers import HOPPER, astronaut, corners, invent, rows, save, values, write
from playwright.sync_api import expect

import periroi
from periroi.data.folder import read_record
from periroi.io.files import file_hash
from periroi.reviewing.server import serving
from periroi.reviewing.session import Session

FOLDER = Path("manifests/photos")
CORRECTIONS = FOLDER / "corrections.csv"
MARKUP = "<img src=x onerror=alert(1)>"
LAPTOP = {"width": 1366, "height": 700}
TABLET = {"width": 768, "height": 1024}


@pytest.fixture
def study(photos):
    """007 has two photos, grace has one, and hopper a copy of hers. ann's shows no face."""
    save(photos / "007/c.png", astronaut()[:300, ::-1])
    save(photos / "ann/blank.png", np.full((300, 300, 3), 128, np.uint8))
    (photos / "hopper").mkdir()
    shutil.copy(HOPPER, photos / "hopper/d.jpg")
    periroi.crop(photos, labels=write("labels.csv", f"subject,gender,site\n007,F,{MARKUP}\ngrace,F,b\n"))


@contextlib.contextmanager
def served():
    with serving(Session(FOLDER.resolve()), 0, "periroi check") as site:
        yield site


@pytest.fixture
def site(study):
    with served() as site:
        yield site


def ask(address, path="", body=None, **headers):
    """Return the status and the bytes of an answer. With a `body`, it is a POST as the page sends one."""
    url = urlsplit(address)
    if body is not None:
        headers = {"Origin": f"http://{url.netloc}"} | headers
    with contextlib.closing(http.client.HTTPConnection(url.netloc)) as connection:
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
        connection.request(method, url.path + path, data, {name: text for name, text in headers.items() if text})
        response = connection.getresponse()
        return response.status, response.read()


def saved(*columns):
    return [tuple(row.get(name, "") for name in columns) for row in rows(CORRECTIONS)] if CORRECTIONS.exists() else []


def test_only_the_page_with_the_token_is_answered(site):
    root = f"http://{urlsplit(site.address).netloc}/"
    drop = {"action": "drop", "source": "007/a.png"}
    listening = {link.laddr for link in psutil.Process().net_connections() if link.status == "LISTEN"}
    assert {ip for ip, port in listening if port == urlsplit(root).port} == {"127.0.0.1"}
    assert ask(site.address, "overview")[0] == ask(site.address, "overview", Host="localhost:9")[0] == 200
    refused = [
        ask(root),
        ask(root, "page/review.js"),
        ask(root, "wrong/photo.jpg?source=007/a.png"),
        ask(site.address, "overview", Host="example.invalid"),
        ask(site.address, "overview", Origin="http://example.invalid"),
        ask(site.address, "edit", drop, Origin="http://127.0.0.1:1"),
        ask(site.address, "edit", drop, Origin=None),
    ]
    assert ({status for status, _ in refused}, saved()) == ({403}, [])
    assert [ask(site.single_use_address)[0] for _ in range(2)] == [302, 403]


def test_only_the_data_sets_own_pictures_are_served(site, photos):
    private = save("private.png", astronaut())
    save(photos / "007/later.png", astronaut())
    with open(FOLDER / "rejected.csv", "a") as file:  # As a data set from a stranger might.
        file.write("../private.png,,no_face,x\n")
    read_record(FOLDER).write(FOLDER / "dataset.json")
    assert ask(site.address, "photo.jpg?source=007/a.png")[0] == 200
    for source in "../private.png", private.resolve(), "007/later.png":
        assert ask(site.address, "photo.jpg?" + urlencode({"source": source}))[0] == 404
    assert ask(site.address, "page/../server.py")[0] == 404


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"action": "move", "source": "007/a.png", "side": "left", "corners": [900, 5, 880, 5]}, b"512x512"),
        ({"action": "relabel", "source": "007/a.png", "column": "path", "value": "x"}, b"not one of"),
        ({"action": "relabel", "source": "007/a.png", "column": "subject", "value": "a\nb"}, b"value"),
        ({"action": "merge", "subject": "007", "into": "7"}, b"under 007 already"),
    ],
)
def test_a_bad_edit_is_explained_and_not_saved(site, edit, message):
    status, text = ask(site.address, "edit", edit)
    assert (status, message in text, saved()) == (400, True, [])


def test_two_servers_and_a_spreadsheet_lose_none_of_each_others_changes(site):
    write(CORRECTIONS, "File;Drop;Note\r\nblank;no;=mine\r\n")
    sources = sorted(values(rows(FOLDER / "manifest.csv"), "source"))
    drops = [{"action": "drop", "source": source, "side": side} for source in sources for side in ("left", "right")]
    with served() as second, ThreadPoolExecutor(4) as pool:
        answers = pool.map(ask, [site.address, second.address] * 4, ["edit"] * 8, drops)
        assert {status for status, _ in answers} == {200}
    expected = {("blank", "", "'=mine"), *((drop["source"], drop["side"], "") for drop in drops)}
    assert set(saved("source", "side", "note")) == expected

    write(CORRECTIONS, "source,drop\nblank,yes\n")
    assert (b"have changed since" in ask(site.address, "undo", {})[1], saved("drop")) == (True, [("yes",)])


def test_the_function_returns_once_the_manifest_has_the_corrections(study):
    addresses = queue.Queue()
    with ThreadPoolExecutor(1) as pool:
        summary = pool.submit(periroi.review, "photos", browser=False, ready=addresses.put)
        address = addresses.get(timeout=20)
        moved = {"action": "move", "source": "007/a.png", "side": "right", "corners": [192, 100, 213, 103]}
        ask(address, "edit", moved)
        _, preview = ask(address, "eye.png?source=007/a.png&side=right")
        ask(address, "finish", {})
    assert (summary.result().changes, summary.result().misfits) == (1, [])
    assert preview == (FOLDER / rows(FOLDER / "manifest.csv")[0]["path"]).read_bytes()
    assert read_record(FOLDER).corrections_hash == file_hash(CORRECTIONS)


def test_a_manifest_that_periroi_did_not_write_is_refused():
    invent("own")
    with pytest.raises(periroi.PeriroiError, match="Edit its manifest"):
        periroi.review("own", browser=False)


@pytest.fixture(scope="module")
def browser():
    if not browsers.find_chromium():
        pytest.skip("needs a browser: install Debian's chromium, or put chromium on the PATH")
    with browsers.chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Give a function that opens a tab. No script may fail, and nothing may be asked of another host."""
    faults = []

    def visit(address, viewport=LAPTOP):
        page = context.new_page()
        page.set_viewport_size(viewport)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.accept()))
        page.on(
            "request", lambda request: urlsplit(request.url).hostname in (None, "127.0.0.1") or faults.append(request)
        )
        page.goto(address)
        if address.startswith("http"):
            settle(page)
        return page

    with contextlib.closing(browser.new_context()) as context:
        context.set_default_timeout(20_000)
        yield visit
    assert faults == []


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settle(page)


def answer(page, key, text=None):
    """Press a key that opens a dialog, and confirm what it offers or else the text."""
    page.keyboard.press(key)
    expect(page.locator("#ask input")).to_be_focused()
    if text:
        page.keyboard.type(text)
    press(page, "Enter")


def on_screen(page, point):
    return page.evaluate(
        "([x, y]) => { const at = new DOMPoint(x, y).matrixTransform(stage.getScreenCTM()); return [at.x, at.y] }",
        [point.real, point.imag],
    )


def test_a_dragged_corner_moves_the_crop_and_outlives_a_killed_server(study, visit):
    outer = corners(rows(FOLDER / "manifest.csv"))[0, 0]
    with review_command("photos") as (process, address):
        page = visit(address + "#queue=all")
        before = page.locator("#crop-right").screenshot()
        page.mouse.move(*on_screen(page, outer))
        page.mouse.down()
        page.mouse.move(*on_screen(page, 190 + 99j), steps=3)
        page.evaluate("window.dispatchEvent(new Event('focus'))")  # The page loads its case again meanwhile.
        settle(page)
        page.wait_for_selector("#crop-right img[src*=corners]")
        assert (page.locator("#crop-right").screenshot() != before, saved()) == (True, [])
        page.mouse.up()
        settle(page)
        process.kill()
        process.wait()
        press(page, "d")
        expect(page.locator("#status")).to_contain_text("Not saved")
    periroi.check("photos")
    assert corners(rows(FOLDER / "manifest.csv"))[0, 0] == pytest.approx(190 + 99j, abs=0.3)


def test_the_keyboard_does_everything_and_undoes_it(site, visit):
    detected = corners(rows(FOLDER / "manifest.csv"))
    page = visit(site.address + "#queue=all")
    press(page, "2", "Shift+ArrowDown", "Escape")
    moved = corners(rows(CORRECTIONS)) - detected[0]
    assert (moved[0, 0], moved[0, 1].real, 1 <= moved[0, 1].imag <= 3) == (0, 0, True)
    press(page, "a", "3", "x", "Escape")
    answer(page, "r", "=" + MARKUP)
    expect(page.locator("#subject")).to_have_text("=" + MARKUP)
    press(page, "j", "ArrowRight", "d")
    answer(page, "m", "Grace")
    assert saved("source", "side", "subject", "drop", "merge_into", "accepted") == [
        ("007/a.png", "right", "", "", "", ""),
        ("007/a.png", "", "", "", "", "crop"),
        ("007/c.png", "left", "", "yes", "", ""),
        ("007/c.png", "", "'=" + MARKUP, "", "", ""),
        ("grace/b.jpg", "", "", "yes", "", ""),
        ("", "", "hopper", "", "grace", ""),
    ]
    page.reload()
    settle(page)
    expect(page.locator("#source")).to_have_text("hopper/d.jpg")
    press(page, *"uuuuu", "Control+z")
    assert not CORRECTIONS.exists()


def test_a_missed_eye_is_added_by_two_clicks_or_by_keys(site, visit):
    page = visit(site.address + "#queue=rejections", TABLET)
    expect(page.locator("#subject")).to_have_text("ann")
    page.get_by_label("Add the right eye").click()
    for point in 60 + 100j, 100 + 102j:
        page.mouse.click(*on_screen(page, point))
    settle(page)
    assert corners(rows(CORRECTIONS))[0] == pytest.approx([60 + 100j, 100 + 102j], abs=1)
    press(page, "4", "ArrowRight", "Escape")
    assert saved("side") == [("right",)]
    press(page, "4", "ArrowRight", "Enter")
    assert saved("side") == [("right",), ("left",)]
    expect(page.locator("#queue-rejections")).to_contain_text("✓")
    press(page, "o")
    assert saved() == []


def test_copies_suspects_filters_and_a_second_tab(site, visit):
    write(FOLDER / "suspects.csv", "source,subject,looks_like,margin\n007/c.png,007,grace,0.3\n,grace,hopper,0.4\n")
    first = visit(site.address + "#queue=suspects")
    second = visit(site.address + "#queue=copies")
    expect(second.locator("#note")).to_contain_text("same photograph as hopper/d.jpg")
    press(second, "j", "d")
    first.bring_to_front()
    expect(first.locator("#note")).to_have_text("grace and hopper look like one person.")
    answer(first, "m", "grace")
    assert saved("subject", "merge_into")[-1] == ("hopper", "grace")
    press(first, "u", "a")
    expect(first.locator("#strips h3")).to_have_text(["Other eyes of 007 · 1 photo", "Eyes of grace · 1 photo"])
    answer(first, "r")
    assert saved("source", "subject", "drop", "differs_from") == [
        ("hopper/d.jpg", "", "yes", ""),
        ("", "grace", "", "hopper"),
        ("007/c.png", "grace", "", ""),
    ]

    press(first, "]", "/", *"grace", "Enter")
    expect(first.locator("#cases small")).to_have_text(["c.png", "b.jpg"])
    first.fill("#person", "")
    first.select_option("#column", "site")
    first.fill("#value", "!=b")
    press(first, "Enter")
    expect(first.locator("#cases small")).to_have_text(["a.png", "blank.png", "d.jpg"])
    expect(first.locator("#labels")).to_contain_text(MARKUP)


@pytest.mark.parametrize(
    "viewport", [LAPTOP, TABLET, {"width": 1024, "height": 700}], ids=["laptop", "tablet", "tablet on its side"]
)
def test_both_pages_fit_the_screen_and_show_their_pictures(site, visit, viewport):
    for address in periroi.inspect("photos").page.resolve().as_uri(), site.address + "#queue=all":
        page = visit(address, viewport)
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
        assert page.evaluate("document.images.length > 2 && [...document.images].every(image => image.naturalWidth)")
    for name in "stage", "crop-left", "accept", "undo", "next", "strips":
        expect(page.locator(f"#{name}")).to_be_in_viewport(ratio=0.99)
