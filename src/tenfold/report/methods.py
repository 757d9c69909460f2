"""A paragraph for a paper that states what a run did, with its references."""

from collections import Counter
from collections.abc import Iterator

from tenfold.comparison.summary import Summary
from tenfold.errors import counted
from tenfold.learners.catalog import BASELINE, BLEND, LEARNERS
from tenfold.learners.learner import INFINITE
from tenfold.options import directions
from tenfold.report.blocks import Block, Text, capital
from tenfold.report.leaderboard import validation_phrase
from tenfold.report.sample import final_fit
from tenfold.report.verdict import rule_sentences
from tenfold.report.wording import joined, label

REFERENCES = {
    "sklearn": (
        "Pedregosa F, et al. Scikit-learn: machine learning in Python. J Mach Learn Res 2011;12:2825-30."
    ),
    "lightgbm": "Ke G, et al. LightGBM: a highly efficient gradient boosting decision tree. NeurIPS 2017.",
    "bbc": (
        "Tsamardinos I, Greasidou E, Borboudakis G. Bootstrapping the out-of-sample predictions for "
        "efficient and accurate cross-validation. Mach Learn 2018;107:1895-922."
    ),
    "t": "Nadeau C, Bengio Y. Inference for the generalization error. Mach Learn 2003;52:239-81.",
    "calibration": (
        "Van Calster B, et al. Calibration: the Achilles heel of predictive analytics. BMC Med 2019;17:230."
    ),
    "benefit": (
        "Vickers AJ, Elkin EB. Decision curve analysis: a novel method for evaluating prediction models. "
        "Med Decis Making 2006;26:565-74."
    ),
    "riley": (
        "Riley RD, et al. Calculating the sample size required for developing a clinical prediction model. "
        "BMJ 2020;368:m441."
    ),
    "mover": "Zou GY, Donner A. Construction of confidence limits about effect measures: a general approach. "
    "Stat Med 2008;27:1693-702.",
}


def method_blocks(summary: Summary) -> list[Block]:
    cited: dict[str, int] = {}
    sentences = [
        f"{sentence}{f' [{cited.setdefault(source, len(cited) + 1)}]' if source else ''}."
        for sentence, source in (*_data(summary), *_models(summary), *_assessment(summary))
    ]
    return [
        Text("Methods, for a paper", "heading"),
        Text(" ".join(sentences)),
        *(Text(f"[{number}] {REFERENCES[source]}", "item") for source, number in cited.items()),
    ]


def _data(summary: Summary) -> Iterator[tuple[str, str]]:
    task, given = summary.task, summary.arguments
    kinds = joined([f"{count:,} {kind}" for kind, count in Counter(task.features.values()).most_common()])
    outcome = f"{len(task.classes):,} {'labels' if task.kind == 'any_of' else 'classes'}"
    if task.positive is not None:
        outcome = f'{counted(task.classes[task.positive], "event")}, "{task.positive}"'
    predictors = counted(len(task.features), "candidate predictor")
    yield (
        f"We predicted {joined(task.target)} ({outcome}) in {counted(task.rows, 'row')} from {predictors} "
        f"({kinds})",
        "",
    )
    if unsampled := summary.verdict.unsampled:
        lifted = (
            ", in which rare classes were oversampled and weighted back" if unsampled.rare_classes else ""
        )
        yield f"These were a random sample of {unsampled.table_rows:,} rows{lifted}", ""
    if "weight" in task.excluded.values():
        yield "Rows were weighted in fitting and in scoring", ""
    steps = {"select": "feature selection", "discretize": "discretization", "balance": "class balancing"}
    asked = [f"{words} ({given[name]})" for name, words in steps.items() if name in given]
    yield (
        f"{capital(joined(['encoding', 'the handling of missing values', *asked]))} were learned from each "
        "split's training rows alone. Where a learner needs complete rows, a missing number was replaced "
        "by the median and flagged",
        "",
    )


def _models(summary: Summary) -> Iterator[tuple[str, str]]:
    verdict, given, versions = summary.verdict, summary.arguments, summary.versions
    fitted = [row for row in summary.leaderboard if row.splits and row.model not in (BASELINE, BLEND)]
    learners = joined(
        list(
            dict.fromkeys(
                row.learner.replace("_", " ") if row.learner in LEARNERS else row.model for row in fitted
            )
        ),
        30,
    )
    noun = "label" if summary.task.kind == "any_of" else "class"
    yield (
        f"We assessed {counted(len(fitted), 'model')}{f' ({learners})' if fitted else ''} against a baseline "
        f"of the {noun} shares, by {validation_phrase(summary)}, with seed {summary.seed}, in tenfold "
        f"{versions['tenfold']} and scikit-learn {versions.get('scikit-learn', '')}",
        "sklearn",
    )
    if any("boosting" in row.learner for row in fitted) and "lightgbm" in versions:
        yield f"Boosting used LightGBM {versions['lightgbm']}", "lightgbm"
    if dropped := sum(row.status == "dropped" for row in summary.leaderboard):
        yield f"Racing stopped {counted(dropped, 'model')} that fell behind", "bbc"
    if "monotone" in given:
        yield (
            "The predicted probability was constrained to be monotone in "
            f"{joined(list(directions(given['monotone'])))}",
            "",
        )
    plain = [row.model for row in fitted if row.settings.get("C") == INFINITE]
    cards = [row.model for row in fitted if row.learner in LEARNERS and LEARNERS[row.learner].card]
    if cards:
        yield (
            "A scorecard's bins, weights of evidence, calibration slope and whole points were all learned "
            "from each split's training rows alone",
            "",
        )
    splines = [row.model for row in fitted if row.learner == "splines"]
    if splines:
        yield (
            f"In {joined(splines)}, numbers of ten or more values entered as restricted cubic splines, with "
            "knots at Harrell's quantiles",
            "",
        )
    if shrunk := [name for name in splines if name not in plain]:
        yield (
            f"The coefficients of {joined(shrunk)} were shrunk by ridge penalties, chosen within each "
            "split's training rows unless C was given; its intervals are approximate posterior intervals",
            "",
        )
    as_fitted = plain + shrunk + cards
    if given.get("calibrate", True) and len(as_fitted) < len(fitted):
        others = f" other than those of {joined(as_fitted)}" if as_fitted else ""
        yield (
            f"Probabilities{others} were recalibrated on held-out predictions, with cross-fitting, unless "
            "that made them worse",
            "",
        )
    if plain:
        robust = (
            "cluster-robust"
            if summary.validation.groups
            else "robust"
            if "weight" in summary.task.excluded.values()
            else "model-based"
        )
        yield (
            f"{joined(plain)} is logistic regression by maximum likelihood; its odds ratios have Wald "
            f"intervals with {robust} standard errors",
            "",
        )
    chosen = (
        f"chosen by {label(summary.metric)}" if given.get("deliver", "best") == "best" else "named beforehand"
    )
    chosen = (
        f"the simplest of those tied with the best in {label(summary.metric)}"
        if given.get("deliver") == "simplest"
        else chosen
    )
    mix = f", a log-linear pool of {joined(list(verdict.blend), 20)}" if verdict.blend else ""
    final = {"refit": "refitted to all rows", "average": "averaged over the splits' fits"}.get(verdict.final)
    if final is None or verdict.unsampled:
        final = final_fit(summary)
    yield f"The final model was {verdict.delivered}{mix}. It was {chosen}, and {final}", ""
    yield from ((sentence.removesuffix("."), "") for sentence in rule_sentences(summary))


def _assessment(summary: Summary) -> Iterator[tuple[str, str]]:
    verdict, units = summary.verdict, "groups" if summary.validation.groups else "rows"
    yield (
        f"Performance was estimated, with 95% intervals, by a bootstrap of the held-out {units} that "
        "corrects for the choice of a winner",
        "bbc",
    )
    if verdict.few_folds or summary.validation.scheme == "loo":
        yield f"Models were compared by a paired bootstrap of the held-out {units}", ""
    else:
        yield "Models were compared by the corrected resampled t-test", "t"
    if "calibration_slope" in verdict.estimates:
        yield (
            "Calibration was assessed by its curve, slope and intercept, and by observed over expected "
            "events",
            "calibration",
        )
        yield "Usefulness was assessed by decision curve analysis", "benefit"
    if any(finding.code == "few_events" for finding in summary.findings):
        yield "The sample was smaller than Riley's criteria ask for this number of predictors", "riley"
    if columns := list(dict.fromkeys(each.column for each in summary.by or ())):
        yield f"Performance was also estimated by {joined(columns)}", ""
        if any(each.gaps for each in summary.by or ()):
            yield "Intervals for gaps between subgroups were recovered from the subgroups' own", "mover"
    if verdict.test:
        yield (
            f"The final model was then validated once on {counted(verdict.test.rows, 'separate row')}, "
            "which had no part in its fitting or choice",
            "",
        )
