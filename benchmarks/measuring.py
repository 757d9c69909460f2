"""Running a command for its wall time and peak memory, and keeping results as they come."""

import json
import os
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

SAMPLE_SECONDS = 0.25


def measured(
    command: list,
    log: Path,
    cwd: Path | None = None,
    env: dict | None = None,
    limits: tuple[float, float] | None = None,
) -> dict[str, float]:
    """Memory is that of all its processes together, with a shared page counted once.

    With `limits`, it is killed past those seconds or mebibytes, and its `exit` code is a result.
    """
    peak, over = 0, threading.Event()

    def watch(process: psutil.Process) -> None:
        nonlocal peak
        while not over.wait(SAMPLE_SECONDS):
            with suppress(psutil.Error):
                sizes = [each.memory_full_info() for each in (process, *process.children(recursive=True))]
                peak = max(peak, sum(getattr(size, "pss", size.rss) for size in sizes))
                if limits and (time.perf_counter() - started > limits[0] or peak / 2**20 > limits[1]):
                    process.kill()

    with log.open("w") as output:
        started = time.perf_counter()
        process = psutil.Popen(
            list(map(str, command)), stdout=output, stderr=subprocess.STDOUT, cwd=cwd, env=env
        )
        threading.Thread(target=watch, args=(process,), daemon=True).start()
        code = process.wait()
        seconds = time.perf_counter() - started
        over.set()
    if code and not limits:
        raise RuntimeError(f"{command[0]} exited with {code}: see {log}")
    return {"seconds": seconds, "mebibytes": peak / 2**20} | ({"exit": int(code)} if limits else {})


def checked_out(commit: str, work: Path) -> Path:
    """A folder that holds this project as it was at a commit."""
    folder = work / "releases" / commit
    if not folder.exists():
        subprocess.run(
            ["git", "clone", "-q", "--no-checkout", Path(__file__).resolve().parents[1], folder], check=True
        )
        subprocess.run(["git", "checkout", "-q", commit], cwd=folder, check=True)
    return folder


def variables_for(version: str, work: Path) -> dict[str, str]:
    """The environment in which Python imports tenfold as it was at a commit, or as it is "today"."""
    code = {} if version == "today" else {"PYTHONPATH": str(checked_out(version, work) / "src")}
    return os.environ | code


def stored(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def store(path: Path, record: dict) -> None:
    with path.open("a") as file:
        file.write(json.dumps(record) + "\n")


def markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
