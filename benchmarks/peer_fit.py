"""One peer on one table, run in the peer's own environment: peer_fit.py TOOL FOLDER TARGET [GROUP].

Each peer is told to optimize log loss, and about the groups where there are any. Only its fitting is timed.
"""

import json
import sys
import time
from pathlib import Path

import pandas as pd
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupShuffleSplit


def autogluon(train, target, groups):
    from autogluon.tabular import TabularPredictor

    def fit():
        fitting, tuning = train, None
        if groups is not None:
            sides = next(GroupShuffleSplit(1, test_size=0.2, random_state=0).split(train, groups=groups))
            fitting, tuning = (train.iloc[side] for side in sides)
        predictor = TabularPredictor(
            target, eval_metric="log_loss", verbosity=2, learner_kwargs={"label_count_threshold": 1}
        )
        predictor.fit(fitting, tuning_data=tuning, time_limit=60)
        return lambda test: predictor.predict_proba(test)[sorted(train[target].unique())].to_numpy()

    return fit


def autogluon_best(train, target, groups):
    from autogluon.tabular import TabularPredictor

    def fit():
        predictor = TabularPredictor(
            target,
            eval_metric="log_loss",
            groups=None if groups is None else "_fold",
            learner_kwargs={"label_count_threshold": 1},
        )
        predictor.fit(
            train if groups is None else train.assign(_fold=groups % 8),
            presets="best_quality",
            time_limit=120,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
            dynamic_stacking="auto" if groups is None else False,  # its own holdout would split groups
            ds_args={"memory_safe_fits": False},  # which needs Ray
        )
        return lambda test: predictor.predict_proba(test)[sorted(train[target].unique())].to_numpy()

    return fit


def pycaret(train, target, groups):
    from pycaret.classification import ClassificationExperiment

    def fit():
        experiment = ClassificationExperiment()
        grouping = {}
        if groups is not None:
            from sklearn.model_selection import GroupKFold

            # PyCaret sets rows aside before it makes folds, and wants the groups as a column.
            grouping = {
                "fold_strategy": GroupKFold(5),
                "fold_groups": "_group",
                "ignore_features": ["_group"],
            }
        data = train if groups is None else train.assign(_group=groups)
        experiment.setup(data, target=target, session_id=0, html=False, verbose=False, **grouping)
        experiment.add_metric("logloss", "LogLoss", log_loss, target="pred_proba", greater_is_better=False)
        # These two give no probabilities, and PyCaret would score their log loss as a perfect 0.
        best = experiment.compare_models(sort="LogLoss", exclude=["svm", "ridge"], verbose=False)
        board = experiment.pull()
        print(board.to_string())
        # It scores a model that failed as a perfect 0 too, so take the best that really ran.
        sound = board.index[(board["LogLoss"] > 0) | (board["Accuracy"] > 0.999)][0]
        if sound != board.index[0]:
            best = experiment.create_model(sound, cross_validation=False, verbose=False)
        model = experiment.finalize_model(best)

        def predict(test):
            scores = experiment.predict_model(model, test, raw_score=True, round=12, verbose=False)
            return scores[[f"prediction_score_{code}" for code in range(train[target].nunique())]].to_numpy()

        return predict

    return fit


def flaml(train, target, groups):
    from flaml import AutoML

    def fit():
        automl = AutoML()
        grouping = {} if groups is None else {"split_type": "group", "groups": groups.to_numpy()}
        settings = {
            "task": "classification",
            "metric": "log_loss",
            "time_budget": 30,
            "seed": 0,
            "verbose": 0,
        }
        automl.fit(train.drop(columns=target), train[target], **settings, **grouping)
        return automl.predict_proba

    return fit


def main(tool, folder, target, group=None):
    folder = Path(folder)
    train, test = (
        pd.read_csv(folder / name, keep_default_na=False, na_values=[""])
        for name in ("train.csv", "test.csv")
    )
    classes = sorted(train[target].unique())
    train[target] = train[target].map(classes.index)
    groups = None if group is None else train.pop(group).astype("category").cat.codes
    for name in train.columns.intersection(["date"]):
        train[name], test[name] = pd.to_datetime(train[name]), pd.to_datetime(test[name])
    fit = {"autogluon": autogluon, "autogluon-best": autogluon_best, "pycaret": pycaret, "flaml": flaml}[
        tool
    ](train, target, groups)
    started = time.perf_counter()
    predict = fit()
    seconds = time.perf_counter() - started
    probabilities = predict(test[train.columns.drop(target)])
    pd.DataFrame(probabilities, columns=[f"p_{name}" for name in classes]).to_csv(
        folder / f"{tool}.csv", index=False
    )
    (folder / f"{tool}.json").write_text(json.dumps({"seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
