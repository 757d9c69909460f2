import pytest


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a file once its charts are drawn. Any script error or request fails the test."""
    pages, problems = [], []

    def open_file(name, width=1100):
        address = (tmp_path / name).as_uri()
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
        pages.append(page)
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("request", lambda request: request.url == address or problems.append(request.url))
        page.goto(address)
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        marks = ".scatterlayer path, .barlayer path, .heatmaplayer image"
        blank = page.evaluate(
            "marks => [...document.querySelectorAll('.plot')].filter(plot => !plot.querySelector(marks))"
            ".map(plot => plot.dataset.chart)",
            marks,
        )
        assert page.locator(".plot").count() and not blank
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield open_file
    for page in pages:
        page.close()
    assert [problem for problem in problems if not problem.startswith(("data:", "blob:"))] == []
