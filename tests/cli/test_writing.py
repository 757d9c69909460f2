"""What is written goes where the name leads, and a failure to write is a plain error."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from support import blobs, compare

from tenfold.cli.output import write_rows
from tenfold.findings.finding import quoted
from tenfold.store.files import write_bytes

posix = pytest.mark.skipif(sys.platform != "linux", reason="needs links, pipes and /dev/full")


@posix
def test_a_link_stays_and_its_target_keeps_its_mode():
    Path("private").touch(0o600)
    Path("link").symlink_to("private")
    write_bytes(Path("link"), b"new", "a text table")
    assert Path("link").is_symlink()
    assert (Path("private").read_bytes(), stat.S_IMODE(Path("private").stat().st_mode)) == (b"new", 0o600)


@posix
def test_a_named_pipe_is_written_to():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_bytes(Path("pipe"), b"new", "a text table")
    assert (os.read(reader, 10), Path("pipe").is_fifo()) == (b"new", True)
    os.close(reader)


@pytest.mark.slow
@posix
def test_a_full_standard_output_is_a_plain_error():
    compare(blobs(), folds=2).model.save("m.tenfold")
    blobs().write_csv("t.csv")
    with Path("/dev/full").open("w") as full:
        words = [sys.executable, "-m", "tenfold", "predict", "m.tenfold", "t.csv"]
        ran = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (ran.returncode, "Traceback" in ran.stderr or "Exception" in ran.stderr) == (2, False)
    assert "No space left" in ran.stderr


@pytest.mark.parametrize("terminal", [True, False])
def test_escape_codes_reach_a_file_but_no_terminal(terminal, capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    write_rows([pl.DataFrame({"p_\x1b[2J": ["\x1b[2J"]})], None)
    assert capsys.readouterr().out.count("\x1b") == (0 if terminal else 2)


def test_words_are_quoted_for_the_shells_of_windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    words = [r"runs\a.csv", "my file", "auc>0.8", "a b\\"]
    assert list(map(quoted, words)) == [r"runs\a.csv", '"my file"', '"auc>0.8"', '"a b\\\\"']
