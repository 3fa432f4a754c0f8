"""The page of `tfrio view`, in Chromium."""

import shutil

import pytest
from commands import jpeg, ok, write
from playwright.sync_api import expect, sync_playwright

HOSTILE = "</script></style><img src=x onerror=\"document.title='owned'\"><b class=owned>&amp;'"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "this test needs chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page of some rows. It must ask for nothing else, and log no error."""
    page, requests, errors = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))

    def opened(rows):
        ok("view", write(tmp_path / "data", rows), "--out", tmp_path / "page.html")
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield opened
    page.close()
    assert [url for url in requests if not url.startswith("data:")] == [(tmp_path / "page.html").as_uri()]
    assert errors == []


def test_schema_histograms_and_pages(show):
    page = show([{"image": jpeg(), "label": "cat" if n % 3 else "dog", "ids": [7] * (n + 1)} for n in range(30)])
    expect(page.locator("#schema tbody tr").first.locator("td")).to_have_text(["ids", "int64", "100%", "1 to 30", "7"])
    expect(page.locator(".chart", has_text="label").locator(".bars > span")).to_have_text(["cat", "20", "dog", "10"])
    expect(page.locator(".chart", has_text="length").locator(".bins i")).to_have_count(30)
    assert page.locator(".picture img").first.evaluate("image => [image.naturalHeight, image.naturalWidth]") == [24, 32]

    shown = page.locator(".record:visible header")
    expect(shown).to_have_text([f"data, record {number}" for number in range(12)])
    expect(page.get_by_role("button", name="Previous")).to_be_disabled()
    page.get_by_role("button", name="Next").dblclick()
    expect(shown).to_have_text([f"data, record {number}" for number in range(24, 30)])
    expect(page.get_by_role("button", name="Next")).to_be_disabled()


def test_boxes_lie_where_the_record_says(show):
    corners = {"xmin": 0.25, "xmax": 0.75, "ymin": 0.5, "ymax": 0.625}
    row = {f"image/object/bbox/{name}": value for name, value in corners.items()}
    page = show([row | {"image/encoded": jpeg(600, 800), "image/object/class/text": "cat"}])
    image, box = page.locator(".picture img").bounding_box(), page.locator(".box").bounding_box()
    found = [(box["x"] - image["x"]) / image["width"], (box["y"] - image["y"]) / image["height"]]
    found += [box["width"] / image["width"], box["height"] / image["height"]]
    assert found == pytest.approx([0.25, 0.5, 0.5, 0.125], abs=0.01)
    expect(page.locator(".box")).to_have_text("cat")


def test_keys_and_values_stay_text(show):
    page = show([{HOSTILE: HOSTILE + str(number % 2), "\u202e\x1b": 1} for number in range(4)])
    expect(page.locator("#schema td:first-child")).to_have_text([HOSTILE, r"\u202e\x1b"])
    expect(page.locator(".record dd").first).to_have_text(HOSTILE + "0")
    assert page.locator(".bars span").first.get_attribute("title") == HOSTILE + "0"
    assert page.locator("img, .owned").count() == 0 and page.title() != "owned"


def test_broken_images_and_other_records(show):
    page = show([{"image": jpeg(400, 400)[:-900]}, {"image": jpeg()}, b"plain text"])
    expect(page.locator(".broken")).to_have_count(1)
    expect(page.locator(".record dd").last).to_have_text("plain text")
