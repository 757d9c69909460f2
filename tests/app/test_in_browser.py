"""The command itself, in a process of its own, from a file to a filled sheet."""

import os
import re
import signal
import stat
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import polars as pl
import psutil
import pytest
from playwright.sync_api import expect
from support import run

import tenfold

pytestmark = pytest.mark.skipif(
    os.name != "posix", reason="it signals processes, and its browser is a script"
)


@contextmanager
def started():
    """Gives the process, its address, and what a browser was told to open."""
    script, told = Path("browser").absolute(), Path("told")
    script.write_text('#!/bin/sh\necho "$@" > told.tmp; mv told.tmp told\n')
    script.chmod(0o700)
    told.unlink(missing_ok=True)
    command, env = [sys.executable, "-m", "tenfold", "app", "home"], os.environ | {"BROWSER": str(script)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
        try:
            address = re.search(r"http\S+", process.stdout.readline())[0]
            while not told.exists():
                time.sleep(0.05)
            yield process, address, told.read_text().strip()
        finally:
            process.kill()


@pytest.fixture
def page(browser):
    """Any script error, breach of the policy, or request to another host fails the test."""
    context, problems = browser.new_context(viewport={"width": 1280, "height": 720}), []
    context.set_default_timeout(60_000)
    expect.set_options(timeout=60_000)
    context.on("weberror", lambda error: problems.append(str(error.error)))
    context.on("console", lambda said: "Content Security Policy" in said.text and problems.append(said.text))
    context.on(
        "request", lambda to: urlsplit(to.url).hostname in ("127.0.0.1", None) or problems.append(to.url)
    )
    yield context.new_page()
    context.close()
    assert problems == []


def press(page, selector, key="Enter"):
    """By the keyboard alone."""
    wanted = page.locator(selector).first
    for _ in range(150):
        if wanted.evaluate("element => element === document.activeElement"):
            assert page.evaluate("document.documentElement.scrollWidth") <= 1280
            return page.keyboard.press(key)
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab does not reach {selector}")


def test_from_a_file_to_a_filled_sheet(page, partly_labelled):
    partly_labelled.write_csv("given.csv")
    with started() as (process, address, told):
        redirect = Path(url2pathname(urlsplit(told).path))
        assert address.partition("token=")[2] not in told and stat.S_IMODE(redirect.stat().st_mode) == 0o600
        assert {each.laddr.ip for each in psutil.Process(process.pid).net_connections()} == {"127.0.0.1"}
        page.goto(told)
        with page.expect_file_chooser() as chooser:
            page.wait_for_selector("#file")
            press(page, "#file", "Space")
        chooser.value.set_files("given.csv")

        page.wait_for_selector("#rows-frame")
        page.locator(".more").scroll_into_view_if_needed()
        expect(page.locator("#rows-shown th").last).to_have_text("121")
        press(page, "#target", "End")
        expect(page.locator(".columns .strong")).to_contain_text("to predict")
        press(page, "summary:has-text('Models')")
        press(page, "#model-logistic", "Space")
        expect(page.locator("summary:has-text('Models')")).to_contain_text("1 set")
        expect(page.locator("#model-logistic")).to_be_focused()
        press(page, "#run")
        page.wait_for_selector("body[data-drawn]")
        assert page.locator(".plot .main-svg").count() and "Predicting y" in page.inner_text("h1")

        press(page, ".tabs a:has-text('Mistakes')")
        page.click("#cell-0-0")
        expect(page.locator(".rows h3")).to_contain_text("Really “a”, called “a”")

        press(page, ".tabs a:has-text('Try a case')")
        for value, decision in (("-1", "a"), ("5", "b")):
            page.get_by_label("x0", exact=True).fill(value)
            expect(page.locator(".reasons")).to_contain_text(f"x0 = {value}")
            expect(page.locator(".decision")).to_have_text(decision)

        press(page, ".tabs a:has-text('Label and fill')")
        page.wait_for_selector(".label")
        first, second = map(int, page.locator("tbody th").all_inner_texts()[:2])
        said = page.locator(".label output")
        press(page, f"#label-{first}-2")
        expect(said.nth(0)).to_have_text("Saved")
        page.context.set_offline(True)
        page.fill(f"#label-{second}", "a")
        page.keyboard.press("Tab")
        expect(said.nth(1)).to_contain_text("Not saved")
        expect(page.locator("#lost")).to_be_visible()
        page.context.set_offline(False)
        page.press(f"#label-{second}", "Enter")
        expect(said.nth(1)).to_have_text("Saved")
        with page.expect_download() as download:
            page.click("text=As CSV")
        sheet = pl.read_csv(download.value.path())
        assert (sheet["y"][first - 2], sheet["y"][second - 2], sheet["y_filled"].null_count()) == (
            "b",
            "a",
            0,
        )

        process.send_signal(signal.SIGINT)
        assert process.wait() == 0 and not redirect.exists()


def test_a_run_is_stopped_and_resumed_and_outlasts_the_app(page):
    def fits():
        return len(list(Path("home/iris-1/scores").glob("*.parquet")))

    with started() as (process, address, _):
        page.goto(address)
        page.click("text=Flowers")
        for group, name, text in (("Models", "models-more", "lda"), ("Testing", "repeats", "60")):
            page.click(f"summary:has-text('{group}')")
            page.fill(f"#{name}", text)
            page.keyboard.press("Tab")
            expect(page.locator(f"summary:has-text('{group}')")).to_contain_text("1 set")
        page.click("#run")
        page.wait_for_selector(".standings")
        page.reload()
        expect(page.locator(".standings")).to_contain_text("lda")
        workers = psutil.Process(process.pid).children(recursive=True)
        page.click("button:has-text('Stop')")
        expect(page.locator("h1")).to_contain_text("is stopped")
        assert workers and ended(workers)

        before = fits()
        page.click("button:has-text('Resume')")
        while fits() == before:
            time.sleep(0.05)
        workers = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        assert workers and ended(workers)
        expect(page.locator("#lost")).to_be_visible()

    kept = fits()
    with started() as (_, address, _):
        page.goto(address)
        page.click("a:has(.badge.stopped)")
        page.click("button:has-text('Resume')")
        page.wait_for_selector("#verdict", timeout=600_000)
    assert tenfold.load_run("home/iris-1").summary.fits.reused == kept > 0


def ended(processes):
    def lives(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    for _ in range(600):
        if not any(map(lives, processes)):
            return True
        time.sleep(0.1)
    return False


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "starlette", None)
    ran = run("app")
    assert ran.code == 2 and "`web` extra" in ran.said
