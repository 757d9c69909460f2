import json
import os
import shutil
import socket
import stat
import zipfile
from pathlib import Path
from unittest import mock

import duckdb
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from starlette.testclient import TestClient
from support import blobs, compare

from tenfold.app.folder import MOST_UPLOAD_BYTES, file_name, key_of
from tenfold.app.server import PAGES
from tenfold.errors import TenfoldError

ORIGIN = "http://127.0.0.1:8765"
MARKUP = "<b>'\"x&"


def test_every_address_needs_the_cookie(user):
    stranger = TestClient(user.app, ORIGIN, headers={"Origin": ORIGIN})
    asked = [("GET", path) for path in ("/", "/?token=", "/?token=wrong", "/?token=é", user.access.root)]
    asked += [(at.split()[0], user.access.root + at.split()[1]) for at in PAGES]
    for cookie in ("", "tenfold=wrong"):
        for method, path in asked:
            answer = stranger.request(method, path, headers={"Cookie": cookie})
            assert answer.status_code == 403 and user.access.root not in answer.text + str(answer.headers)


def test_the_token_becomes_a_cookie_that_no_other_port_is_sent(user):
    answer = TestClient(user.app, ORIGIN).get(user.access.address, follow_redirects=False)
    parts = set(answer.headers["set-cookie"].split("; "))
    assert {"HttpOnly", "SameSite=lax", f"Path={user.access.root}"} <= parts and len(user.access.root) > 20
    assert "cookie" not in user.client.build_request("GET", "http://127.0.0.1:9999/").headers
    page = user.get("/")
    assert page.status == 200 and user.access.token not in page.html + str(page.response.url)
    assert page.response.headers["referrer-policy"] == "same-origin"


def test_another_host_or_origin_is_refused(user):
    home, example = f"{user.access.root}/", {"example": "example:iris"}
    for host in ("rebound.example:8765", "127.0.0.1:9999", "127.0.0.1"):
        assert user.client.get(user.access.address, headers={"Host": host}).status_code == 400
    for origin in ("http://other.example", "http://127.0.0.1:9999", "null"):
        assert user.client.post(home, data=example, headers={"Origin": origin}).status_code == 403
    del user.client.headers["Origin"]
    assert user.client.post(home, data=example).status_code == 403
    assert "None yet" in user.get("/").text


def test_a_page_may_run_only_our_scripts_and_ask_only_us(user):
    for page in (user.get("/"), user.get("/nothing")):
        policy = dict(
            each.split(" ", 1) for each in page.response.headers["content-security-policy"].split("; ")
        )
        assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
        assert policy["script-src"] == policy["connect-src"] == policy["form-action"] == "'self'"
        assert '"allowEval": false' in page.html


def test_too_large_an_upload_is_refused_before_it_is_read(user):
    def body():
        raise AssertionError("it was read")
        yield

    page = user.post("/", content=body(), headers={"Content-Length": str(MOST_UPLOAD_BYTES * 2)})
    assert page.status == 413 and "200 MB" in page.text and "up to 200 MB" in user.get("/").text
    assert user.post("/", content=body()).status == 411


@pytest.mark.parametrize(
    "name", ["../../out.csv", "..\\..\\out.csv", "/tmp/x/out.csv", "..", ".hidden", "NUL"]
)
def test_a_files_name_leads_nowhere_else(user, name):
    assert user.drop(name, blobs(20)).rows
    files = [path for path in Path().rglob("*") if path.is_file() and not path.name.startswith(".")]
    assert files == [Path("home/tenfold-app/1", file_name(name))]


def test_no_address_names_a_file(user):
    for path in ("/static/..%2Fguard.py", "/static/page.html", "/runs/..", "/runs/%2Fetc", "/tables/7"):
        assert user.get(path).status in (403, 404) or user.get(path).path == "/"


@pytest.mark.slow
def test_no_link_is_followed_out_of_the_folder(compared, user, user_of):
    outside = shutil.copytree(compared[0].folder / "my_loans-1", Path("outside").absolute())
    (user.folder / "linked").symlink_to(outside)
    part = shutil.copytree(outside, user.folder / "part")
    assert user.get(f"/runs/{key_of('part')}/mistakes").status == 200
    (part / "data.parquet").unlink()
    (part / "data.parquet").symlink_to(outside / "data.parquet")
    assert [user.get(f"/runs/{key_of(name)}").status for name in ("linked", "part")] == [404, 404]

    path, upload = user.drop("t.csv", blobs(20)).path, user.folder / "tenfold-app" / "1"
    Path("secret.csv").write_text("secret,y\n1,a\n2,b\n")
    (upload / "t.csv").unlink()
    (upload / "t.csv").symlink_to(Path("secret.csv").absolute())
    assert "leads out of" in user.get(path).text and not user.get(path).rows
    (upload / ".upload.json").write_text(json.dumps({"role": "table", "name": "../../../secret.csv"}))
    assert user.get(path).status == 404

    Path("other").mkdir()
    Path("other/tenfold-app").symlink_to(outside)
    with pytest.raises(TenfoldError, match="leads out of"), user_of(Path("other")):
        pass


def test_no_field_names_a_file_a_database_or_a_host(user):
    path = user.drop("t.csv", blobs()).path
    Path("a=costs.csv").write_text("true,predicted,cost\na,b,5\n")
    names = ("data", "query", "test", "join", "cost", "embed", "scheduler", "reason_text", "out", "mlflow")
    page = user.post(path, dict.fromkeys(names, "../a=costs.csv") | {"target": "y"})
    assert page.command == ["tenfold", "compare", "tenfold-app/1/t.csv", "--target", "y"]
    assert "is not a cost" in user.post(path, {"cost:../a": "costs.csv"}).error("cost")
    user.drop("r.csv", blobs(), f"{path}/attach", role="join")
    assert "Cannot read" in user.post(path, {"cost:../a": "", "theirs:2": '../a=costs.csv" on y'}).error(
        "join"
    )


def test_a_database_whose_views_can_read_files_is_refused(user):
    Path("secret.csv").write_text("secret,y\n1,a\n2,b\n")
    with duckdb.connect("views.db") as database:
        database.sql("CREATE VIEW t AS FROM 'secret.csv'")
    page = user.drop("plain.csv", Path("views.db").read_bytes())
    assert "DuckDB file" in page.error("file") and not list(user.folder.rglob("*.csv"))


def with_manifest(source, path, **changes):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(
                name, json.dumps(json.loads(content) | changes) if name == "manifest.json" else content
            )


@pytest.mark.slow
def test_a_model_file_builds_no_object_and_opens_no_encoder(compared, user, with_few_draws):
    compare(blobs(), models=LogisticRegression(), folds=2).model.save("own.tenfold")
    stored = shutil.copytree(compared[0].folder / "my_loans-1", user.folder / "stored")
    shutil.move(stored / "model.tenfold", "plain.tenfold")
    with_manifest("plain.tenfold", stored / "model.tenfold", embedding={"name": "/outside", "sha256": ""})
    with mock.patch("skops.io.loads") as loads, mock.patch("tenfold.runtime.embedding._files") as files:
        assert "Python objects" in user.drop("m.tenfold", Path("own.tenfold").read_bytes()).error("file")
        assert "encoder" in user.drop("m.tenfold", (stored / "model.tenfold").read_bytes()).error("file")
        assert "not a whole tenfold model" in user.drop("m.tenfold", b"\x80\x04pickle").error("file")
        path = f"/runs/{key_of('stored')}"
        assert 'id="verdict"' in user.get(path).html and "encoder" in user.get(f"{path}/case").text
    assert not loads.called and not files.called and not list(user.folder.glob("tenfold-app/*/m.tenfold"))


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="other systems have no such modes")
def test_every_file_is_private(compared):
    folder = compared[0].folder
    paths = [folder, *folder.rglob("*")]
    assert folder / "my_loans-1" / "model.tenfold" in paths
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_one_app_alone_uses_a_folder(user, user_of):
    with pytest.raises(TenfoldError, match="Another `tenfold app`"), user_of(user.folder):
        pass


@pytest.mark.slow
def test_users_text_stays_text_and_no_page_opens_a_connection(user):
    frame = blobs(60, classes=(MARKUP, "</script><b>")).rename({"x0": f"x{MARKUP}", "y": f"y{MARKUP}"})
    frame = frame.with_columns(pl.Series(f"z{MARKUP}", [MARKUP, "<b>2", "<b>3"] * 20))
    frame[0, f"y{MARKUP}"] = None
    with mock.patch.object(socket.socket, "connect", side_effect=AssertionError("it connected")):
        table = user.drop("a'; $(b) é\r\n<b>.csv", frame).path
        run = user.compare(table, target=f"y{MARKUP}", **{f"cost:{MARKUP}": "2"}).path
        new = user.drop("<b>.csv", frame, f"{run}/files").path
        tabs = ("", "/mistakes", "/case", "/labels")
        paths = ["/", table, f"{table}/charts", new, f"{new}/check", *(run + tab for tab in tabs)]
        pages = [*map(user.get, paths), user.post(f"{run}/labels", {"row": 2, "typed": f"new{MARKUP}"})]
        sheet = user.get(f"{run}/labels/sheet").response.headers
    for page in pages:
        assert page.status == 200 and "<b>" not in page.html and "&lt;b&gt;" in page.html, page.path
    assert pages[1].command[2].startswith("tenfold-app/1/a'; $(b) é")
    assert pages[1].command[-2:] == ["--cost", f"{MARKUP}=2"]
    assert sheet["content-disposition"].startswith(
        "attachment; filename*=utf-8''a%27%3B%20%24%28b%29%20%C3%A9"
    )
