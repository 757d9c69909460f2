"""Target leakage: columns that give the label away, as a merely strong feature does not."""

from collections.abc import Iterator

import numpy as np
from scipy.special import entr, gammaln

from tenfold.arrays import Array
from tenfold.errors import listing
from tenfold.findings.finding import Finding, option_text
from tenfold.findings.sample import TableSample, TargetColumn

FALSE_ALARM_RATE = 1e-4  # the chance, over all columns and labels, of a match that means nothing
FEWEST_MINORITY_ROWS = 10  # outside the commonest class
COPY_ERROR = 0.025  # the share of rows in which a copy of the label may differ
COPY_ERROR_OF_GUESSING = 0.25  # the same, as a share of the errors of always guessing the commonest class
SORTED_MIXING = 0.02  # changes of class between sorted neighbours, as a share of those in a random order
GAP_ERROR_OF_GUESSING = 0.15  # errors in telling a class by the gaps, as a share of those of guessing
GAP_STRAYS = 0.02  # rows of other classes among the gaps, as a share of those that chance would bring


def leak_findings(sample: TableSample) -> Iterator[Finding]:
    found: dict[int, str] = {}
    # The surprisal, or minus log chance, that a match needs after Bonferroni's correction.
    needed = np.log(len(sample.values) * max(len(sample.targets), 1) / FALSE_ALARM_RATE)
    for target in sample.targets:
        if len(sample) - np.bincount(target.codes).max() >= FEWEST_MINORITY_ROWS:
            for check in (_by_gaps, _by_copying, _by_sorting):
                for position, evidence in check(sample, target, needed):
                    found.setdefault(position, evidence)
    names = [sample.name(position) for position in found]
    if len(names) > 3:
        yield Finding(
            "leak",
            names[0],
            f"{len(names):,} columns may give the answer away: {listing(names, 6)}. "
            f'"{names[0]}" {next(iter(found.values()))}. '
            "`--drop` any that is not known before the answer is.",
        )
        return
    for name, evidence in zip(names, found.values(), strict=True):
        yield Finding(
            "leak",
            name,
            f'"{name}" may give the answer away: it {evidence}. It was kept. '
            f"If it is not known before the answer is, add {option_text('--drop', name)}.",
        )


def _by_gaps(sample: TableSample, target: TargetColumn, needed: float) -> Iterator[tuple[int, str]]:
    totals, rows = np.bincount(target.codes), len(sample)
    for position in np.flatnonzero(sample.has_gaps):
        empty = np.bincount(target.codes[np.isnan(sample.values[position])], minlength=len(totals))
        # A column filled for a few rows of one class is suspect. A few gaps in one class are not.
        for state, counts, least in (("filled", totals - empty, 0.1), ("empty", empty, 0.9)):
            code, size = int(counts.argmax()), int(counts.sum())
            own, share = int(counts[code]), totals[code] / rows
            strays, missed = size - own, totals[code] - own
            mirrors = strays + missed <= GAP_ERROR_OF_GUESSING * min(totals[code], rows - totals[code])
            confined = strays <= GAP_STRAYS * size * (1 - share) and own >= least * totals[code]
            chance = (
                _log_ways(totals[code], own) + _log_ways(rows - totals[code], strays) - _log_ways(rows, size)
            )
            if (mirrors or confined) and -chance > needed:
                others = strays / (rows - totals[code])
                yield (
                    int(position),
                    f'is {state} in {own / totals[code]:.0%} of the rows where "{target.column}" is '
                    f'"{target.names[code]}", and in {f"{others:.1%}" if strays else "none"} of the others',
                )
                break


def _by_copying(sample: TableSample, target: TargetColumn, needed: float) -> Iterator[tuple[int, str]]:
    """A column with one value for each class is the label under other names, even if a few rows differ."""
    totals, rows = np.bincount(target.codes), len(sample)
    classes = np.count_nonzero(totals)
    allowed = min(COPY_ERROR * rows, COPY_ERROR_OF_GUESSING * (rows - totals.max()))
    if sample.any_of and totals.min() < 0.1 * rows:
        allowed = 0  # a rare tag often has one keyword or symptom that nearly always goes with it
    values = sample.distinct - sample.has_gaps
    near = np.abs(sample.mode_share * rows - totals.max()) <= 2 * allowed
    for position in np.flatnonzero((values <= classes) & near & ~sample.of_kind("text")):
        levels = np.concatenate([[0], np.cumsum(~sample.tied[position])])
        cells = levels * len(totals) + target.codes[sample.order[position]]
        table = np.bincount(cells, minlength=(levels[-1] + 1) * len(totals)).reshape(-1, len(totals))
        wrong = rows - table.max(axis=1).sum()
        if wrong <= allowed and _surprisal(totals, rows, wrong, len(table)) > needed:
            share = f"{1 - wrong / rows:.1%} of the rows" if wrong else "every row"
            yield int(position), f'matches "{target.column}", value for class, in {share}'


def _by_sorting(sample: TableSample, target: TargetColumn, needed: float) -> Iterator[tuple[int, str]]:
    """Sorted by such a column, the classes hardly mix: over all rows, or among rows of one value."""
    totals, rows = np.bincount(target.codes), len(sample)
    in_order = target.codes[sample.order]
    changes = in_order[:, 1:] != in_order[:, :-1]
    allowed = SORTED_MIXING * (1 - ((totals / rows) ** 2).sum())
    borders = np.count_nonzero(totals) - 1
    across, within, pairs = changes.sum(axis=1), (changes & sample.tied).sum(axis=1), rows - sample.distinct
    by_range = (across - borders <= allowed * rows) & (_surprisal(totals, rows, across, 1) > needed)
    by_value = (within <= allowed * pairs) & (_surprisal(totals, pairs, within, 0) > needed)
    # Among mostly distinct values, the ties may be duplicate rows, which always agree.
    by_value &= sample.distinct <= rows / 10
    dates = sample.of_kind("date")
    for position in np.flatnonzero((by_range | by_value) & ~sample.of_kind("text")):
        steps = np.diff(sample.as_in_source(int(position)))
        in_file_order = (steps >= 0).all() or (steps <= 0).all()
        if (in_file_order or dates[position]) and across[position] > borders:
            continue  # classes come in runs, which the checks of time and groups report
        if in_file_order and steps.all():
            yield int(position), f'runs in order like a row number, in a file sorted by "{target.column}"'
            continue
        mixed = within[position] if by_value[position] else across[position] - borders
        share = f"about {1 - mixed / 2 / rows:.1%} of the rows" if mixed else "every row"
        yield int(position), f'tells "{target.column}" by itself, in {share}'


def _surprisal(totals: Array, rows: Array | int, exceptions: Array | int, values: int) -> Array:
    """Minus the log of the chance that random classes would follow a rule with so few exceptions."""
    entropy = entr(totals / totals.sum()).sum()
    classes = np.count_nonzero(totals)
    naming = exceptions * np.log(classes - 1) + values * np.log(classes)
    return rows * entropy - _log_ways(rows, exceptions) - naming


def _log_ways(among: Array | int, chosen: Array | int) -> Array:
    return gammaln(among + 1) - gammaln(chosen + 1) - gammaln(among - chosen + 1)
