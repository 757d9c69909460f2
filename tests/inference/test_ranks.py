from pathlib import Path

import polars as pl
import pytest
from support import blobs, compare, run, score_of

import tenfold

# Demšar (2006), Table 6: AUC x 1000.
AUC = {
    "C4.5": [763, 599, 954, 628, 882, 936, 661, 583, 775, 1000, 940, 619, 972, 957],
    "C4.5+m": [768, 591, 971, 661, 888, 931, 668, 583, 838, 1000, 962, 666, 981, 978],
    "C4.5+cf": [771, 590, 968, 654, 886, 916, 609, 563, 866, 1000, 965, 614, 975, 946],
    "C4.5+m+cf": [798, 569, 967, 657, 898, 931, 685, 625, 875, 1000, 962, 669, 975, 970],
}
PRINTED = pl.DataFrame({"data": [f"set {at}" for at in range(14)], **AUC})
# The paper breaks the tie on its 13th data set.
RANKED = PRINTED.with_columns(pl.col("C4.5+cf").replace(975, 976))


def test_the_values_of_demsar():
    RANKED.write_csv("auc.csv")
    found = run("rank", "auc.csv", "--json").json
    assert [found["mean_ranks"][name] for name in AUC] == pytest.approx([3.143, 2, 2.893, 1.964], abs=5e-4)
    assert [found[key] for key in ("chi2", "f", "critical_difference")] == pytest.approx(
        [9.28, 3.69, 1.25], abs=5e-3
    )
    assert found["freedom"] == [3, 39]
    assert found["groups"] == [["C4.5+m+cf", "C4.5+m", "C4.5+cf", "C4.5"]]
    lenient = tenfold.rank(RANKED, alpha=0.1).summary
    assert lenient.critical_difference == pytest.approx(1.12, abs=5e-3)
    assert lenient.groups == [["C4.5+m+cf", "C4.5+m", "C4.5+cf"], ["C4.5+cf", "C4.5"]]
    printed = tenfold.rank(PRINTED).summary
    assert (printed.chi2, printed.f) == pytest.approx((9.857, 3.987), abs=5e-4)


def test_holm_against_a_control_finds_what_all_pairs_do_not():
    ranking = tenfold.rank(RANKED, control="C4.5")
    assert ranking.pairs["statistic"].to_list() == pytest.approx([2.415, 2.342, 0.512], abs=1e-3)
    assert (ranking.pairs["p_holm"] < 0.05).to_list() == [True, True, False]
    assert "C4.5+m beats C4.5" in str(ranking)
    assert "separates no pair" in " ".join(str(tenfold.rank(RANKED)).split())


def test_lower_is_better_and_decimal_commas():
    errors = RANKED.with_columns(pl.col(*AUC) / -1000 + 1)
    errors.write_csv("errors.csv", separator=";", decimal_comma=True, float_precision=3)
    found = run("rank", "errors.csv", "--lower", "--json").json
    assert found["mean_ranks"] == tenfold.rank(RANKED).summary.mean_ranks


def test_full_agreement_and_no_difference():
    agreed = tenfold.rank(pl.DataFrame({"data": ["a", "b", "c"], "x": [2, 3, 4], "y": [1, 1, 1]}))
    assert (agreed.summary.f, agreed.summary.p_value) == (None, pytest.approx(0.25))
    assert "no evidence" in str(agreed)
    same = tenfold.rank(pl.DataFrame({"data": ["a", "b"], "x": [1, 2], "y": [1, 2]})).summary
    assert (same.chi2, same.p_value) == (0, 1)


def test_runs_are_ranked_by_their_metric_on_the_models_that_all_have():
    line_ups = ["logistic,naive_bayes,lda", "logistic,naive_bayes"]
    results = [compare(blobs(seed=at), models=models, out=f"run{at}") for at, models in enumerate(line_ups)]
    models = ("logistic", "naive_bayes", "baseline")
    losses = {model: [score_of(result, model, "log_loss") for result in results] for model in models}
    expected = tenfold.rank(pl.DataFrame({"data": ["a", "b"], **losses}), lower=True).summary.mean_ranks
    found = run("rank", "run0", "run1", "--json").json
    assert found["mean_ranks"] == tenfold.rank(results).summary.mean_ranks == expected
    assert '"lda"' in found["notes"][0]
    assert "same data" in run("rank", "run0", "run0").said
    assert "tenfold test" in run("rank", "run0").said
    assert "for a table" in run("rank", "run0", "run1", "--lower").said


@pytest.mark.parametrize(
    ("content", "options", "said"),
    [
        ("data,x,y\na,1,2\nb,,3\nc,2,1\n", [], 'no number for "x" on "b"'),
        ("data,x,y\na,1,low\nb,2,high\n", [], "holds no numbers"),
        ("data,x,y\na,1,2\na,2,3\n", [], "more than one row"),
        ("w,x,y\n0.5,0.1,0.2\n0.6,0.2,0.3\n", [], "holds scores"),
        ("data,x,y\na,1,2\n", [], "2 or more"),
        ("data,x,y\na,1,2\nb,2,3\n", ["--alpha", "nan"], "--alpha"),
        ("data,x,y\na,1,2\nb,2,3\n", ["--metric", "auc"], "is for runs"),
        ("data,x,y\na,1,2\nb,2,3\n", ["--control", "z"], 'No model "z"'),
    ],
)
def test_bad_tables_and_options_are_refused(content, options, said):
    Path("scores.csv").write_text(content)
    ran = run("rank", "scores.csv", *options)
    assert (ran.code, ran.out) == (2, "")
    assert said in ran.said
