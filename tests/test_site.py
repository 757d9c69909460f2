"""The manual's site builds with no broken link, holds what is declared, and calls no other host."""

import re
import shutil
import subprocess
import sys
import threading
from functools import partial
from html import unescape
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import typer

import tenfold
from tenfold.cli.app import app
from tenfold.learners.catalog import LEARNERS

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    build = [sys.executable, "-m", "mkdocs", "build", "--site-dir", folder]
    built = subprocess.run(build, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return folder


def sections(page, level):
    """The text under each heading of that level."""
    parts = re.split(rf"(?s)<h{level} id=.*?>(.*?)<a class=\"headerlink", page.read_text("utf-8"))
    texts = [unescape(re.sub(r"<[^>]*>", "", part)) for part in parts[1:]]
    return dict(zip(texts[::2], texts[1::2], strict=True))


def test_every_option_is_under_its_command(site):
    shown = sections(site / "commands.html", 2)
    for name, command in typer.main.get_command(app).commands.items():
        text = shown[name] + (shown["Reading a table"] if "for reading a table" in shown[name] else "")
        flags = {flag for each in command.params for flag in each.opts if flag.startswith("--")}
        assert flags <= set(re.findall(r"--[\w-]+", text)), name


def test_the_python_page_shows_the_public_names_and_no_others(site):
    modules = (tenfold, tenfold.scoring, tenfold.learners, tenfold.features, tenfold.theory)
    assert set(sections(site / "python.html", 3)) == {name for each in modules for name in each.__all__}
    members = sections(site / "python.html", 4)
    assert {"Model.predict", "Model.id", "Result.verdict", "Result.curve", "Ripper.fit"} <= set(members)
    assert [name for name in members if "._" in name] == []
    assert re.findall(r"tenfold\.(?:api|data|runtime|options)\b", "".join(members.values())) == []


def test_learners_and_metrics_are_listed(site):
    shown = sections(site / "learners.html", 3)
    for name, learner in LEARNERS.items():
        assert all(f"{parameter}=" in shown[name] for parameter in learner.parameters)
    assert "TP / (TP + FP)" in (site / "metrics.html").read_text("utf-8")


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_search_works_and_no_other_host_is_called(site):
    from playwright.sync_api import sync_playwright

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    home, foreign = f"http://127.0.0.1:{server.server_port}/", []

    def refuse(route):
        foreign.append(route.request.url)
        route.abort()

    with server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.context.route(lambda url: not url.startswith(home), refuse)
        page.goto(home)
        page.get_by_role("textbox", name="Search").press_sequentially("monotone")
        page.locator(".md-search-result__link[href*='commands.html']").first.wait_for(state="attached")
        server.shutdown()
    assert foreign == []


def test_the_json_page_has_the_keys_that_are_printed(site):
    summary = tenfold.compare("example:iris", models="lda", folds=3, jobs=1).summary
    shown = set(sections(site / "json.html", 2)["compare"].split())
    assert set(summary) | {f"verdict.{key}" for key in summary.verdict} <= shown
    assert {f"leaderboard[].{key}" for key in summary.leaderboard[0]} <= shown
