import html
import re
import shlex
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from starlette.testclient import TestClient
from support import blobs

from tenfold.app.guard import Access
from tenfold.app.server import application

ORIGIN = "http://127.0.0.1:8765"
QUICK = {"models": "logistic", "jobs": "1", "folds": "3"}


class Page:
    def __init__(self, response, root):
        self.response, self.status, self.html = response, response.status_code, response.text
        self.path = response.url.path.removeprefix(root)

    @property
    def text(self):
        return _text(re.sub(r"(?s)<script.*?</script>", "", self.html))

    def error(self, control):
        found = re.search(rf'(?s)id="{control}-error">(.*?)</div>', self.html)
        return found and _text(found[1])

    @property
    def command(self):
        shown = re.search(r'(?s)class="command".*?<pre[^>]*>(.*?)</pre>', self.html)[1]
        return shlex.split(html.unescape(shown).replace("\\\n", ""))

    @property
    def rows(self):
        """The numbers of those that it lists."""
        return [int(each) for each in re.findall(r'<tr><th scope="row">(\d+)</th>', self.html)]

    def remedy(self, label):
        return html.unescape(re.search(rf"""name="set" value='([^']*)'>{re.escape(label)}<""", self.html)[1])


def _text(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


class User:
    """One who has opened the address with its token."""

    def __init__(self, app, access, folder):
        self.app, self.access, self.folder = app, access, folder
        self.client = TestClient(app, ORIGIN, headers={"Origin": ORIGIN})
        self.client.get(access.address)

    def get(self, path, **query):
        return Page(self.client.get(self.access.root + path, params=query or None), self.access.root)

    def post(self, path, fields=None, **more):
        return Page(self.client.post(self.access.root + path, data=fields, **more), self.access.root)

    def drop(self, name, content, path="/", **fields):
        content = content.write_csv().encode() if isinstance(content, pl.DataFrame) else content
        return self.post(path, fields, files={"file": (name, content)})

    def compare(self, table, **fields):
        return self.finished(self.post(f"{table}/run", QUICK | fields))

    def finished(self, page):
        while "Comparing models" in page.html:
            time.sleep(0.3)
            page = self.get(page.path)
        assert 'id="verdict"' in page.html, page.text
        return page


@contextmanager
def _user_of(folder):
    access = Access(8765)
    with application(folder, access) as app:
        yield User(app, access, folder)


@pytest.fixture
def user_of():
    return _user_of


@pytest.fixture
def user():
    with _user_of(Path("home").absolute()) as one:
        yield one


@pytest.fixture(scope="session")
def partly_labelled():
    """The last 40 rows have no label, and the first row's is wrong."""
    frame = blobs(160, separation=4.0).with_columns(pl.col("^x.*$").round(3))
    frame[0, "x0"], frame[0, "y"] = -1.5, "b"
    return frame.with_columns(pl.when(pl.Series(np.arange(160) < 120)).then("y").alias("y"))


@pytest.fixture(scope="session")
def compared(tmp_path_factory, partly_labelled):
    """A user, and the address of a run on a workbook whose header is in its third row."""
    folder = tmp_path_factory.mktemp("app")
    partly_labelled.write_excel(folder / "given.xlsx", position="A3")
    with _user_of(folder / "home") as one:
        table = one.drop("my loans.xlsx", (folder / "given.xlsx").read_bytes()).path
        yield one, one.compare(table, target="y", **{"cost:a": "2", "use:x2": "drop"}).path
