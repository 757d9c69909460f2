import io
import re
import shutil
from pathlib import Path

import onnxruntime
import polars as pl
import pytest
from support import blobs, compare, numbers_of, run

import tenfold
from tenfold.app.folder import key_of

pytestmark = pytest.mark.slow
STORED = Path(__file__).parents[1] / "stored"


def result_of(user):
    return tenfold.load_run(user.folder / "my_loans-1")


def test_the_command_that_is_shown_repeats_the_run(compared, tmp_path, monkeypatch):
    user, path = compared
    page, result = user.get(path), result_of(user)
    assert "x2" not in result.model.features and result.summary.decision.costs["a"]["b"] == 2
    assert page.command[-2:] == ["--out", "my_loans-1"]
    monkeypatch.chdir(user.folder)
    again = run(*page.command[1:-1], tmp_path / "again", "--json").json
    assert numbers_of(again) == numbers_of(result.summary)
    assert result._text().splitlines()[1].strip().partition(".")[0] in page.text


def test_the_leaderboard_of_the_progress_counts_each_fit(compared):
    user, _ = compared
    jobs = user.app.app.state.jobs
    own = jobs.progress(jobs.find(key_of("my_loans-1"))).models["logistic"]
    held = result_of(user).predictions.filter(model="logistic")
    wrong = ((held["p_a"] > 0.5) != (held["truth"] == "a")).sum()
    assert (own.done, own.splits, own.held_out) == (3, 3, 120)
    assert own.wrong >= 1 and own.wrong == pytest.approx(wrong, abs=2)  # calibration may move a row


def test_each_count_leads_to_its_rows_by_the_numbers_of_the_sheet(compared, partly_labelled):
    user, path = compared
    counts, seen = result_of(user).confusion(), []
    for truth, name in enumerate("ab"):
        for answer in range(2):
            rows = user.get(f"{path}/mistakes", truth=truth, answer=answer).rows
            assert len(rows) == counts[truth, answer + 1] or len(rows) == 60 < counts[truth, answer + 1]
            assert {partly_labelled["y"][row - 4] for row in rows} <= {name}
            seen += rows
    assert len(set(seen)) == len(seen) and 4 in user.get(f"{path}/mistakes", truth=1, answer=0).rows
    assert user.get(f"{path}/mistakes", truth=2, answer=0).status == 404


@pytest.mark.parametrize("x0", [-1.0, 2.1, None])
def test_a_case_gets_the_models_own_answer(compared, x0):
    user, path = compared
    model, row = result_of(user).model, {"x0": x0, "x1": 0.5}
    page = user.post(f"{path}/case", {"cell:x0": "" if x0 is None else x0, "cell:x1": 0.5})
    shown = re.findall(r"<output>([\d.]+)%", page.html)
    assert [float(each) / 100 for each in shown] == pytest.approx(model.predict_proba(row)[0], abs=0.0011)
    assert f'class="decision">{model.predict(row)[0]}<' in page.html
    assert f"{model.explain(row).filter(column='x0')['contribution'][0]:+.2f}" in page.text


def test_a_new_file_is_predicted_and_checked(compared, monkeypatch):
    user, path = compared
    new, model = blobs(90, seed=5).with_columns(note=pl.lit("=1+1")), result_of(user).model
    page = user.drop("new.csv", new, f"{path}/files")
    assert page.rows == list(range(2, 62)) and user.get(f"{page.path}/rows", row=62).rows[-1] == 91
    table = pl.read_csv(user.get(f"{page.path}/download", **{"as": "csv"}).response.content)
    assert table["prediction"].to_list() == list(model.predict(new)) and table["note"][0] == "'=1+1"
    book = pl.read_excel(io.BytesIO(user.get(f"{page.path}/download").response.content))
    assert book["prediction"].equals(table["prediction"]) and book["note"][0] == "=1+1"
    assert "reason_1" in user.post(page.path, {"set": '["reasons", "on"]'}).text
    monkeypatch.chdir(user.folder)
    assert run(*page.command[1:-2]).table["prediction"].equals(table["prediction"])
    checked = user.get(f"{page.path}/check")
    assert run(*checked.command[1:]).text.partition(". ")[0] in checked.text
    lacking = user.drop("lacking.csv", new.drop("x0"), f"{path}/files")
    assert lacking.status == 422 and "x0" in lacking.error("file")


def test_the_downloads_are_the_model_and_a_report_without_rows(compared):
    user, path = compared
    got = {
        kind: user.get(f"{path}/downloads/{kind}", table="loans")
        for kind in ("model", "onnx", "sql", "report")
    }
    Path("model.tenfold").write_bytes(got["model"].response.content)
    assert tenfold.load_model("model.tenfold").id == result_of(user).model.id
    assert onnxruntime.InferenceSession(got["onnx"].response.content).get_inputs()
    assert '"loans"' in got["sql"].html
    assert got["report"].response.content == result_of(user).report("report.html").read_bytes()
    assert "needs a table" in user.get(f"{path}/downloads/sql").text
    page = user.drop("sent.tenfold", got["model"].response.content)
    assert page.path.endswith("/case") and 'class="decision"' in page.html and "Mistakes" not in page.text


@pytest.mark.parametrize("name", ["format_1", "format_2", "format_3"])
def test_stored_runs_reopen(user, name):
    shutil.copytree(STORED / name / "run", user.folder / "tenfold-runs" / name)
    path = f"/runs/{key_of(f'tenfold-runs/{name}')}"
    assert path in user.get("/").html
    pages = {tab: user.get(path + tab) for tab in ("", "/mistakes", "/case", "/downloads", "/labels")}
    assert {page.status for page in pages.values()} == {200}
    assert 'id="verdict"' in pages[""].html and 'class="decision"' in pages["/case"].html
    assert (
        "nothing to fill in"
        in user.drop("rows.csv", (STORED / name / "rows.csv").read_bytes(), f"{path}/labels/table").text
    )


def test_any_of_labels_have_every_page(user, with_few_draws):
    frame = blobs(90).select("x0", "x1", p=(pl.col("x0") > 1).cast(int), q=(pl.col("x1") > 0).cast(int))
    compare(frame, None, labels="p,q", folds=3, out=user.folder / "tags")
    path = f"/runs/{key_of('tags')}"
    found = tenfold.load_run(user.folder / "tags").confusion()["tp"][1]
    assert len(user.get(f"{path}/mistakes", truth=1, answer=0).rows) == found
    assert 'class="decision">p, q<' in user.post(f"{path}/case", {"cell:x0": 5, "cell:x1": 3}).html
    frame[0, "p"] = frame[0, "q"] = None
    assert user.drop("tags.csv", frame, f"{path}/labels/table").rows == [2]
    assert "Not saved" in user.post(f"{path}/labels", {"row": 2, "typed": "r"}).text
    assert "Saved" in user.post(f"{path}/labels", {"row": 2, "typed": "Q"}).text
    sheet = pl.read_csv(user.get(f"{path}/labels/sheet", **{"as": "csv"}).response.content)
    assert sheet.select("p", "q").row(0) == (0, 1)


def test_a_related_table_and_a_test_file_are_given_as_files(user):
    frame = blobs(120).with_columns(pl.Series("the id", range(120)))
    visits = frame.select(who="the id", size="x0").sample(fraction=3, with_replacement=True, seed=0)
    table = user.drop("people.csv", frame.drop("x0").head(90)).path
    user.drop("my visits.csv", visits, f"{table}/attach", role="join")
    user.drop("later.csv", frame.drop("x0").tail(30), f"{table}/attach", role="test")
    assert "links my visits.csv" in user.post(f"{table}/run", {"target": "y"}).error("join")
    page = user.compare(table, **{"theirs:2": "who", "ours:2": "the id"})
    assert "my visits: " in page.text and 'id="test"' in page.html
    assert len(user.drop("new.csv", frame.drop("x0", "y").head(7), f"{page.path}/files").rows) == 7
    assert 'class="decision"' in user.get(f"{page.path}/case").html
    assert "nothing to fill in" in user.get(f"{page.path}/labels").text
