"""The checks that need no fitting. Tables are synthetic, but for `shared_data` and scikit-learn's."""

import csv
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn import datasets
from support import blobs, compare, messages

import tenfold

ROWS = 600


def rng():
    return np.random.default_rng(1)


def table(classes=("a", "b"), rows=ROWS):
    return blobs(rows, classes, columns=4, separation=1).sample(fraction=1, shuffle=True, seed=0)


def codes_of(frame):
    return frame["y"].rank("dense").to_numpy().astype(int) - 1


def found(data, target="y", **options):
    findings = tenfold.inspect(data, target, **options).summary["findings"]
    return [(finding["code"], finding["column"]) for finding in findings]


def only_where(kept):
    return pl.Series(np.where(kept, rng().normal(size=len(kept)), np.nan)).fill_nan(None)


LEAKS = {
    "renamed": lambda codes: np.array(["p", "q", "r"])[codes],
    "recoded": lambda codes: 7 - 2 * codes,
    "function": lambda codes: 10 * codes + rng().random(len(codes)),
    "noisy": lambda codes: np.where(np.arange(len(codes)) % 100, codes, (codes + 1) % (codes.max() + 1)),
    "finer": lambda codes: np.char.add("k", (codes + 3 * rng().integers(4, size=len(codes))).astype(str)),
    "filled": lambda codes: only_where(codes == 1),
    "partly filled": lambda codes: only_where((codes == 1) & (np.arange(len(codes)) % 3 == 0)),
    "empty": lambda codes: only_where(codes != 1),
}


@pytest.mark.parametrize("classes", ["ab", "abc"])
@pytest.mark.parametrize("leak", LEAKS)
def test_a_planted_leak_is_the_only_finding(leak, classes):
    frame = table(tuple(classes))
    assert found(frame.with_columns(z=pl.Series(LEAKS[leak](codes_of(frame))))) == [("leak", "z")]


def test_a_leak_is_kept_and_told_first():
    frame = table().with_columns(pl.col("y").alias("the end"), same=1)
    summary = compare(frame).summary
    assert "the end" in summary["task"]["features"]
    assert "`--drop 'the end'`" in summary["findings"][0]["message"]


def test_many_leaks_are_told_as_one():
    frame = table().with_columns(**{f"z{at}": pl.col("y") for at in range(6)})
    assert [code for code, _ in found(frame)] == ["leak", "duplicate_columns"]


def test_leaks_of_one_label_and_of_one_level():
    frame = table(("a", "b", "c", "d"))
    upper = codes_of(frame) // 2
    frame = frame.with_columns(
        top=pl.Series(upper), z=pl.Series(upper * 5), other=pl.col("x1") > 0.5 * pl.col("x2")
    )
    assert found(frame, None, hierarchy=["top", "y"]) == [("leak", "z")]
    assert found(frame.drop("y"), None, labels=["top", "other"]) == [("leak", "z")]


def test_a_leak_of_a_rare_class_is_found_in_a_sample():
    rare = np.arange(60_000) % 2000 == 0
    frame = pl.DataFrame({"x": rng().normal(size=len(rare)), "z": only_where(rare), "y": rare})
    assert found(frame)[0] == ("leak", "z")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_strong_columns_gaps_and_coincidences_raise_nothing(seed):
    draw, frame = np.random.default_rng(seed), blobs(rows=40 + 80 * seed, separation=3, seed=seed)
    rows, codes = frame.height, codes_of(frame)
    frame = frame.with_columns(
        strong=np.where(np.arange(rows) % 13, codes, 1 - codes),
        gappy=only_where(draw.random(rows) < 0.3 + 0.3 * codes),
        age=draw.integers(18, 80, rows) + 9 * codes,
        town=np.char.add("t", draw.integers(25, size=rows).astype(str)),
    )
    assert found(frame) == found(frame.sort("y")) == found(frame.sort("age")) == []


@pytest.mark.parametrize(
    "load", [datasets.load_iris, datasets.load_wine, datasets.load_breast_cancer, datasets.load_digits]
)
def test_bundled_sets_get_no_grave_warning(load):
    assert {code for code, _ in found(*load(return_X_y=True))} <= {"constant", "duplicate_columns"}


@pytest.mark.parametrize(("largest_step", "code"), [(1, "identifier"), (40, "identifier"), (10**5, "leak")])
def test_a_row_number_in_a_file_sorted_by_class(largest_step, code):
    numbers = rng().integers(1, largest_step + 1, ROWS).cumsum()
    assert found(table().sort("y").with_columns(n=numbers)) == [(code, "n")]


def test_even_steps_are_kept_and_warned_of_only_in_a_file_sorted_by_class():
    assert found(table().with_columns(dose=10 * np.arange(ROWS))) == []
    assert found(table().sort("y").with_columns(n=10 * np.arange(ROWS))) == [("leak", "n")]


def test_twin_columns():
    frame = table().with_columns(town=np.array(list("pqrs"))[rng().integers(4, size=ROWS)])
    code = pl.col("town").replace_strict({"p": 3, "q": 1, "r": 9, "s": 4})
    for twin in (32 - 1.8 * pl.col("x1"), pl.col("x1").exp(), code):
        assert found(frame.with_columns(twin=twin)) == [("duplicate_columns", "twin")]
    assert found(frame.with_columns(related=pl.col("x1") + 0.3 * pl.col("x2"))) == []


def test_copied_rows_unless_a_group_holds_them_together():
    frame = table().with_row_index("record")
    frame = pl.concat([frame, frame.head(60)])
    assert "60 of the 660 rows" in messages(compare(frame, drop="record"), "duplicate_rows")[0]
    assert found(frame, group="record") == []


def test_rows_that_coincide_are_no_copies():
    frame = pl.DataFrame(rng().integers(3, size=(ROWS, 4)), schema=list("abcd"))
    assert found(frame.with_columns(y=pl.col("a") > pl.col("b"))) == []


def visits():
    people = table(rows=80).with_columns(who=pl.format("p{}", pl.int_range(80)))
    frame = pl.concat([people] * 5)
    return frame.with_columns(
        pl.col(f"x{at}") + np.random.default_rng(at).normal(0, 0.3, 400) for at in range(4)
    )


def test_groups_until_the_folds_respect_them():
    frame = visits()
    assert ("grouped_rows", "who") in found(frame)
    assert found(frame, group="who") == []
    halves = [(np.arange(200), np.arange(200, 400)), (np.arange(200, 400), np.arange(200))]
    assert not messages(compare(frame, splits=halves), "grouped_rows")
    assert not messages(compare(frame.with_columns(f=np.arange(400) % 4), fold_column="f"), "grouped_rows")


def test_time_until_the_folds_respect_it():
    walks = rng().normal(size=(ROWS, 4)).cumsum(axis=0)
    times = pl.Series([datetime(2024, 1, 1) + timedelta(hours=hour) for hour in range(ROWS)])
    frame = pl.DataFrame(walks, schema=list("abcd")).with_columns(at=times, y=np.arange(ROWS) // 50 % 2)
    assert found(frame) == found(frame.sample(fraction=1, shuffle=True, seed=0)) == [("time_order", "at")]
    assert found(frame.drop("at")) == [("time_order", None)]
    assert not messages(compare(frame, time="at", folds=3), "time_order")
    assert found(table().with_columns(at=times)) == []


@pytest.mark.slow
def test_many_columns_are_told_and_luck_is_no_leak():
    assert found(blobs(rows=24, columns=1500, separation=0)) == [("high_dimension", None)]


def test_titanic(shared_data):
    assert set(found(shared_data / "suite/titanic.csv", "survived")) == {
        ("leak", "boat"),
        ("leak", "body"),
        ("identifier", "name"),
    }


def test_the_suite_has_no_leak_and_its_groups_are_seen(shared_data):
    for row in csv.DictReader((shared_data / "suite.csv").read_text("utf-8").splitlines()):
        findings = dict(found(shared_data / row["file"], row["target"], drop=row["drop"].split()))
        assert not findings.keys() & {"leak", "identifier"}, row["file"]
        assert findings.get("grouped_rows", "") == row["group"], row["file"]
        assert len(findings) <= 2, row["file"]


@pytest.mark.parametrize("other", ["Red", "red.", "\uff52ed"])
def test_levels_that_are_spelt_almost_alike_are_told(other):
    frame = blobs().with_columns(colour=pl.Series(["red", other, "blue"] * 40))
    assert f'"{other}"' in messages(tenfold.inspect(frame, "y"), "similar_levels")[0]


def test_measurements_that_were_taken_together_are_no_twins():
    rng = np.random.default_rng(0)
    month = rng.integers(12, size=120)
    frame = blobs().with_columns(price=rng.normal(size=12)[month], mood=rng.normal(size=12)[month])
    assert not messages(tenfold.inspect(frame, "y"), "duplicate_columns")
