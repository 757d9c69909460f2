"""How does `tenfold serve` compare with `mlflow models serve`, and does it hold up? It needs wrk.

python benchmarks/serving.py DATA_FOLDER WORK_FOLDER [--seconds 8] [--requests 100000] [--examples 300]

Each server has one worker, and gets one row a request on loopback. This process loads no numeric library,
so that it shares no memory with them.
"""

import argparse
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from measuring import markdown

CONNECTIONS = 8
STEPS = 10  # of the long run. The model is replaced after every second one

MODELS = """
import json, sys
import mlflow, pandas, tenfold
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

model = tenfold.compare(sys.argv[1], "Status", models=sys.argv[2] or None).model
model.save("0.tenfold")
model.with_rule(threshold=0.3).save("1.tenfold")

table = pandas.read_csv(sys.argv[1])
truth = table.pop("Status")
table = table.astype(dict.fromkeys(table.select_dtypes("number"), float))
encoder = make_column_transformer(
    ("passthrough", make_column_selector(dtype_include="number")),
    remainder=OneHotEncoder(handle_unknown="ignore"),
)
pipeline = make_pipeline(encoder, LGBMClassifier(verbose=-1, n_jobs=1)).fit(table, truth)
mlflow.sklearn.save_model(
    pipeline,
    "pipeline",
    serialization_format="cloudpickle",
    signature=mlflow.models.infer_signature(table),
    pip_requirements=[],
    pyfunc_predict_fn="predict_proba",
)
json.dump({"name": model.name, "rows": table.dropna().head(200).to_dict("records")}, open("rows.json", "w"))
"""

# wrk sends the bodies in turn. It prints a line at each step, and its totals as JSON at the end.
SCRIPT = """
local requests, sent, answered, step = {}, 0, 0, 0
function init(args)
  for body in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
  step = tonumber(args[2])
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
function response(status, headers, body)
  answered = answered + 1
  if step > 0 and answered % step == 0 then
    print("step " .. (body:match('"model_id":"(%w+)"') or "none"))
    io.flush()
  end
end
function done(summary, latency)
  local e = summary.errors
  local lost = e.connect + e.read + e.write + e.status + e.timeout
  print(string.format('{"requests": %d, "seconds": %f, "lost": %d, "p99": %f}', summary.requests,
    summary.duration / 1e6, lost, latency:percentile(99) / 1e3))
end
"""


@contextmanager
def server(*words: str) -> Iterator[tuple[psutil.Process, str]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", *words, "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    with Path(f"{words[0]}.log").open("w") as log:
        process = psutil.Popen(command, stdout=log, stderr=log, start_new_session=True)
    try:
        while True:
            if process.poll() is not None:
                raise RuntimeError(f"{words[0]} did not start: see {log.name}")
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                break
            time.sleep(0.2)
        yield process, f"http://127.0.0.1:{port}"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait()


def mebibytes(process: psutil.Process) -> float:
    """Of all its processes together, with a shared page counted once."""
    return sum(each.memory_full_info().pss for each in (process, *process.children(recursive=True))) / 2**20


def wrk(url: str, bodies: list, seconds: int, step: int = 0) -> subprocess.Popen:
    Path("bodies.jsonl").write_text("".join(json.dumps(each) + "\n" for each in bodies))
    Path("post.lua").write_text(SCRIPT)
    flags = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout", "10s", "-s", "post.lua"]
    return subprocess.Popen(
        ["wrk", *flags, url, "--", "bodies.jsonl", str(step)], stdout=subprocess.PIPE, text=True
    )


def totals(running: subprocess.Popen) -> dict[str, float]:
    return json.loads(running.communicate()[0].splitlines()[-1])


def under_load(process: psutil.Process, url: str, bodies: list, seconds: int) -> dict[str, float]:
    totals(wrk(url, bodies, 1))  # to warm up
    found = totals(wrk(url, bodies, seconds))
    return found | {"rate": found["requests"] / found["seconds"], "memory": mebibytes(process)}


def put_in_use(number: int) -> None:
    Path(shutil.copy(f"{number % 2}.tenfold", "next.tenfold")).replace("live.tenfold")


def across_swaps(process: psutil.Process, url: str, bodies: list, requests: int) -> str:
    running, ids, sizes = wrk(url, bodies, 3600, requests // STEPS), [], []
    for line in running.stdout:
        if line.startswith("step "):
            ids.append(line.split()[1])
            sizes.append(mebibytes(process))
            if len(ids) == STEPS:
                break
            if len(ids) % 2 == 0:
                put_in_use(len(ids) // 2)
    running.send_signal(signal.SIGINT)
    found, swaps = totals(running), sum(ids[at] != ids[at - 1] for at in range(1, STEPS))
    return (
        f"{found['requests']:,} requests across {swaps} swaps of the model: {found['lost']} lost. "
        f"MiB after each tenth: {', '.join(f'{size:.0f}' for size in sizes)}."
    )


def fuzzed(url: str, examples: int) -> str:
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{url}/openapi.json", "--checks", checks]
    command += ["--seed", "1", "--max-examples", str(examples), "--suppress-health-check", "all"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    Path("schemathesis.log").write_text(done.stdout + done.stderr)
    cases = done.stdout.partition("Test cases:")[2].strip().partition("\n")[0]
    return f"schemathesis {'FAILED' if done.returncode else 'found no fault'}: {cases}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds suite.csv")
    parser.add_argument("work", type=Path)
    parser.add_argument("--seconds", type=int, default=8, help="of each measure of speed")
    parser.add_argument("--requests", type=int, default=100_000, help="across the swaps")
    parser.add_argument("--examples", type=int, default=300, help="for schemathesis")
    parser.add_argument("--models", default="", help="in place of the default ones")
    given = parser.parse_args()
    source = given.data.resolve() / "suite/credit_data.csv"
    given.work.mkdir(parents=True, exist_ok=True)
    os.chdir(given.work)
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    os.environ.pop("TENFOLD_TOKEN", None)
    if not Path("rows.json").exists():
        shutil.rmtree("pipeline", ignore_errors=True)
        subprocess.run([sys.executable, "-W", "ignore", "-c", MODELS, source, given.models], check=True)
    name, rows = json.loads(Path("rows.json").read_text()).values()
    kinds = {
        "clean": rows,
        "a number as text": [row | {"Income": str(row["Income"])} for row in rows],
        "a missing category": [row | {"Records": None} for row in rows],
        "a new category": [row | {"Job": "astronaut"} for row in rows],
    }

    with server("mlflow", "models", "serve", "-m", "pipeline", "--env-manager", "local") as (process, url):
        bodies = [{"dataframe_records": [row]} for row in rows]
        found = {"mlflow, clean": under_load(process, f"{url}/invocations", bodies, given.seconds)}
    put_in_use(0)
    with server("tenfold", "serve", "live.tenfold") as (process, url):
        for kind, bodies in kinds.items():
            found[f"tenfold, {kind}"] = under_load(process, f"{url}/predict", bodies, given.seconds)
        mixed = [row for turn in zip(*kinds.values(), strict=True) for row in turn]
        notes = [across_swaps(process, f"{url}/predict", mixed, given.requests), fuzzed(url, given.examples)]

    lines = [
        [key, f"{each['rate']:,.0f}", f"{each['p99']:.1f}", f"{each['memory']:.0f}", str(each["lost"])]
        for key, each in found.items()
    ]
    print(markdown(["Server and rows", "Requests a second", "99th percentile, ms", "MiB", "Lost"], lines))
    theirs, clean, *untidy = found.values()
    print(
        f"\nWith {name}, tenfold answers {clean['rate'] / theirs['rate']:.1f} times as many requests, in "
        f"{clean['memory'] / theirs['memory']:.0%} of the memory. An untidy row costs at most "
        f"{clean['rate'] / min(each['rate'] for each in untidy):.2f} times a clean one.",
        *notes,
        sep="\n",
    )


if __name__ == "__main__":
    main()
