"""Writes a run folder and model files in today's format: python write_fixtures.py NEW_FOLDER.

Run it once for each new format. The folders of earlier formats must never be written again.
"""

import os
import shutil
import sys
from pathlib import Path

import polars as pl
from sklearn.naive_bayes import GaussianNB

import tenfold
from tenfold.data.reading import read_table

# Between them they hold every operation but `vectors`.
MODELS = {
    **{
        name: {"models": name}
        for name in ("oner", "naive_bayes", "ripper", "winnow", "tree", "knn", "svm", "lda")
    },
    "forest": {"models": "forest(trees=2)"},
    "adaboost": {"models": "adaboost(rounds=2)"},
    "boosting": {"models": "boosting(rounds=3)"},
    "mlp": {"models": "mlp(units=2)"},
    "network": {"models": "network(units=2,epochs=3)"},
    "kernel_ridge": {"models": "kernel_ridge(centres=10)"},
    "arithmetic": {"models": "arithmetic_boosting(rounds=3)"},
    "polynomial": {"models": "svm(kernel=poly)"},
    "nearer": {"models": "knn(weights=distance)"},
    "scorecard": {"models": "scorecard"},
    "splines": {"models": "splines(knots=3)"},
    "own": {"models": GaussianNB()},
    "steps": {"models": "logistic", "select": "chi2:4", "discretize": "width", "balance": "weights"},
    "averaged": {"models": "linear_svm", "final": "average", "threshold": "recall=0.8"},
    "any_of": {"models": "perceptron", "target": None, "labels": "late,guarantor"},
    "hierarchy": {"models": "logistic(top_down=true)", "target": None, "hierarchy": "status,reason"},
}


def main(folder):
    Path(folder, "models").mkdir(parents=True)
    os.chdir(folder)
    table = (
        read_table("example:credit")
        .frame[:120]
        .with_columns(pl.col("guarantor").fill_null(strategy="forward"))
    )
    table.write_csv("rows.csv")
    common = {"target": "status", "folds": 2, "jobs": 1}
    run = tenfold.compare(
        "rows.csv", **common, models="logistic,tree,blend", deliver="blend", cost="bad=5", out="run"
    )
    expected = {"run": run.model.predict_proba("rows.csv")[:, 0]}
    for name, options in MODELS.items():
        bad = pl.col("status") == "bad"
        extra = {
            "labels": {"late": bad},
            "hierarchy": {"reason": pl.when(bad).then(pl.col("guarantor").cast(str))},
        }
        data = table.with_columns(**next((extra[key] for key in extra if key in options), {}))
        deliver = "GaussianNB" if name == "own" else options["models"]
        model = tenfold.compare(data, **common | options, deliver=deliver).model
        model.save(f"models/{name}.tenfold")
        expected[name] = model.predict_table("rows.csv").select("^p_.*$").to_numpy()[:, 0]
    others = read_table("example:credit").frame[120:500]
    model = tenfold.recalibrate(run.model, others, method="intercept").model
    model.save("models/recalibrated.tenfold")
    expected["recalibrated"] = model.predict_proba("rows.csv")[:, 0]
    others.select("guarantor", day=pl.int_range(380), paid=pl.int_range(380) % 7).write_csv("payments.csv")
    related = {"join": "payments.csv on guarantor at day", "as_of": 300}
    model = tenfold.compare("rows.csv", **common, models="logistic", deliver="logistic", **related).model
    model.save("joined.tenfold")
    expected["joined"] = model.predict_proba("rows.csv", **related | {"as_of": 200})[:, 0]
    pl.DataFrame(expected).write_parquet("expected.parquet")
    shutil.copy("run/model.tenfold", "models/run.tenfold")
    for name in ("report.html", ".lock", ".gitignore"):
        Path("run", name).unlink(missing_ok=True)


if __name__ == "__main__":
    main(sys.argv[1])
