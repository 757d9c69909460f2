"""A forked worker answers or is refused, whatever its parent has done. It never hangs."""

import os

import pytest
from support import compare, mixed, run_apart

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")]

PROGRAM = """
import os, signal, sys, warnings
import numpy as np, pandas, polars as pl, tenfold

warnings.simplefilter("ignore")
model = tenfold.load_model("m.tenfold")
row = {"size": "1,5", "colour": "pink", "day": "31/01/2024", "words": "w1 w2"}
calls = {
    "dict": lambda: model.predict_proba(row),
    "list": lambda: model.predict_proba([row] * 2000),
    "pandas": lambda: model.predict_proba(pandas.DataFrame([row])),
    "polars": lambda: model.predict_proba(pl.DataFrame([row])),
    "columns": lambda: model.predict_proba({name: [cell] for name, cell in row.items()}),
    "file": lambda: model.predict_proba("t.csv"),
    "table": lambda: model.predict_table(row, reasons=1),
}
expected = calls["dict"]()

def in_a_worker():
    if pid := os.fork():
        return print("exit", os.waitpid(pid, 0)[1], flush=True)
    signal.alarm(120)
    for name, call in calls.items():
        try:
            found = call()
            assert name in ("file", "table") or np.allclose(found, expected)
        except tenfold.TenfoldError as error:
            print(name if "spawn" in str(error) else error, end=" ")
    sys.exit()

in_a_worker()
for call in calls.values():
    call()
in_a_worker()
"""


def test_a_worker_forked_after_any_call_does_not_hang():
    table = mixed().select("size", "colour", "day", "words", "two")
    table.write_csv("t.csv")
    compare(table, "two", models="naive_bayes", folds=2).model.save("m.tenfold")
    ran = run_apart(python=("-c", PROGRAM))
    assert ran.out.splitlines()[1:] == ["file table exit 0"], ran.err
    assert ran.out.splitlines()[0] == ("exit 0" if os.uname().sysname == "Linux" else "file table exit 0")
