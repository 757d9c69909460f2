import errno
import io
import shutil
from unittest import mock

import openpyxl
import pytest

import tenfold

pytestmark = pytest.mark.slow


@pytest.fixture
def own(compared, user_of, tmp_path):
    """A copy of the shared run, in which to label."""
    shutil.copytree(compared[0].folder, tmp_path / "copy")
    with user_of(tmp_path / "copy") as user:
        yield user, f"{compared[1]}/labels"


def typed(user, path):
    sheet = openpyxl.load_workbook(io.BytesIO(user.get(f"{path}/sheet").response.content)).worksheets[0]
    return {row: sheet.cell(row, 4).value for row in range(124, 164) if sheet.cell(row, 4).value}


def test_labels_outlast_a_restart_and_reach_the_next_run(compared, user_of, tmp_path):
    folder, path = shutil.copytree(compared[0].folder, tmp_path / "copy"), f"{compared[1]}/labels"
    upload = folder / "tenfold-app" / "1" / "my loans.xlsx"
    before, filled = upload.read_bytes(), tenfold.fill(folder / "my_loans-1", upload).rows
    with user_of(folder) as user:
        listed = user.get(path).rows
        assert listed == filled.drop_nulls("label_next").sort("label_next")["row"].to_list()
        assert user.get(path, view="doubts").rows[0] == 4
        for row, label in ((listed[0], {"choice": "a"}), (listed[1], {"typed": " B "}), (4, {"choice": "a"})):
            assert "Saved" in user.post(path, {"row": row} | label).text
    with user_of(folder) as user:
        assert user.get(path, view="typed").rows == [4, listed[1], listed[0]]
        assert not {*listed[:2]} & {*user.get(path).rows} and 4 not in user.get(path, view="doubts").rows
        assert typed(user, path) == {listed[0]: "a", listed[1]: "b"}
        assert "With the 3 labels" in user.get("/tables/1").text
        page = user.finished(user.post(f"{path}/run"))
        assert user.get(f"{page.path}/labels", view="typed").rows == [4, listed[1], listed[0]]
        assert 4 in user.get(f"{page.path}/mistakes", truth=0, answer=0).rows
    result = tenfold.load_run(folder / "my_loans-2")
    assert result.summary.task.classes == {"a": 61, "b": 61} and list(result.model.features) == ["x0", "x1"]
    assert upload.read_bytes() == before


def test_a_second_window_replaces_no_label_unseen(own):
    user, path = own
    user.post(path, {"row": 130, "choice": "a", "seen": ""})
    user.post(path, {"row": 131, "choice": "b", "seen": ""})
    page = user.post(path, {"row": 130, "typed": "c", "seen": ""})
    assert 'Not saved. Another window set it to "a"' in page.text and 'value="c"' in page.html
    assert typed(user, path) == {130: "a", 131: "b"}
    assert "as a new class" in user.post(path, {"row": 130, "typed": "c", "seen": "a"}).text
    user.post(path, {"row": 131, "choice": "", "seen": "b"})
    assert typed(user, path) == {130: "c"}
    assert user.post(path, {"row": 3, "choice": "a"}).status == 404


def test_a_failed_save_says_so_and_harms_no_other_label(own):
    user, path = own
    user.post(path, {"row": 130, "choice": "a"})
    with mock.patch("os.fsync", side_effect=OSError(errno.ENOSPC, "No space left on device")):
        page = user.post(path, {"row": 131, "typed": "b"})
    assert "Not saved. No space left" in page.text and 'name="typed" value="b"' in page.html
    log = user.folder / "tenfold-app" / "1" / ".labels.jsonl"
    log.write_bytes(log.read_bytes()[:-9])
    user.post(path, {"row": 132, "choice": "b"})
    assert typed(user, path) == {130: "a", 132: "b"}
