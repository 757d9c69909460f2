import json
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenfold.data.columns import Column
from tenfold.data.kinds import decide_columns
from tenfold.data.parser import Misfit, parse_columns
from tenfold.data.reading import read_table
from tenfold.data.spellings import date_readings, number_readings
from tenfold.data.table import ReadOptions
from tenfold.errors import TenfoldError


def decide(cells, kind=None, order=None, **options):
    table = read_table({"x": cells}, ReadOptions(**options))
    return decide_columns(table, ["x"], {"x": kind} if kind else {}, {"x": order} if order else {})


def parse(training, cells, **options):
    saved = [Column.from_json(json.loads(json.dumps(column.to_json()))) for column in training.columns]
    assert tuple(saved) == training.columns
    return parse_columns(read_table({"x": cells}, ReadOptions(**options)), saved)


def values(typed):
    return typed.frame["x"].to_list()


@pytest.mark.parametrize("copies", [1, 500])
@pytest.mark.parametrize(
    ("cells", "kind", "levels"),
    [
        (["1", "2", "3.5", "NA"], "continuous", ()),
        (["0", "1.0", "1", "?"], "binary", ("0", "1")),
        ([True, False, None], "binary", ("false", "true")),
        (["Y", "no", "YES", "NA"], "binary", ("no", "yes")),
        (["yes", "none"], "binary", ("none", "yes")),
        (["male", "female", "NA"], "binary", ("female", "male")),
        (["M", "F", "NA"], "binary", ("F", "M")),
        (["EU", "NA", "AS"], "categorical", ("AS", "EU", "NA")),
        (["None", "Mild", "Severe"], "categorical", ("Mild", "None", "Severe")),
        (["+", "-"], "binary", ("+", "-")),
        (["01", "1", "001"], "categorical", ("001", "01", "1")),
        (["0", "1", "2", "3+"], "categorical", ("0", "1", "2", "3+")),
        (["1.2.10", "1.3.11", "2.1.12"], "categorical", ("1.2.10", "1.3.11", "2.1.12")),
        (["caf\u00e9", "cafe\u0301", "tea"], "binary", ("caf\u00e9", "tea")),
        (["2026-01-01", "2 Jan 2026", "2026/1/3"], "date", ()),
        ([None, None], "categorical", ()),
    ],
)
def test_kinds_at_any_size(cells, kind, levels, copies):
    (column,) = decide(cells * copies).columns
    assert (column.kind, column.levels) == (kind, levels)


def test_text_has_many_words_and_is_mostly_distinct():
    sentences = [f"call number {n} today" for n in range(20)]
    assert decide(sentences).columns[0].kind == "text"
    assert decide(sentences * 4).columns[0].kind == "text"  # each too rare to be a level
    assert decide([f"room {n} east" for n in range(20)] * 4).columns[0].kind == "categorical"
    assert decide(sentences * 5).columns[0].kind == "categorical"


def test_missing_tokens_are_counted_and_can_be_overridden():
    assert decide(["a", "b", "NA", "NA"]).missing_tokens == {"x": {"NA": 2}}
    assert values(decide(["a", "b", "NA", "x"], missing=("x",))) == ["a", "b", "NA", None]
    assert values(decide(["EU", "NA", "AS"], missing=("NA",))) == ["EU", None, "AS"]
    training = decide([1.0, 2.0, 3.0, -999.0], missing=("-999",))
    assert training.missing_tokens == {"x": {"-999": 1}}
    assert values(parse(training, ["-999", "4"])) == [None, 4.0]


def test_misfits_are_the_same_at_fit_and_at_predict():
    cells = [*map(str, range(30)), "1e39", "-inf", "oops"]
    training = decide(cells)
    for result in (training, parse(training, cells)):
        assert result.misfits == {"x": Misfit(3, ("1e39", "-inf", "oops"))}
        assert values(result)[-4:] == [29.0, None, None, None]
    assert parse(training, [float("inf"), 1.0]).misfits["x"].count == 1


def test_orders():
    assert decide(["hi", "lo"], order=["lo", "mid", "hi"]).columns[0].levels == ("lo", "mid", "hi")
    assert decide([10.0, 9.0, 2.5], "ordinal").columns[0].levels == ("2.5", "9", "10")
    assert decide([1, 2, 3], order=["3.0", "2", "1"]).columns[0].levels == ("3", "2", "1")
    assert values(decide(["none", "1", "2", "3"], order=["none", "1", "2", "3"]))[0] == "none"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ({"kind": "contnuous"}, "Did you mean `continuous`"),
        ({"kind": "continuous"}, "none of its cells is a number"),
        ({"kind": "date"}, "none of its cells is a date"),
        ({"kind": "binary"}, "it has 3 values"),
        ({"kind": "ordinal"}, "--order"),
        ({"order": ["a", "b"]}, 'leaves out "c"'),
        ({"order": ["a", "b", "c", "a"]}, 'repeats "a"'),
        ({"kind": "text", "order": ["a", "b", "c"]}, "has an order"),
    ],
)
def test_impossible_overrides(override, message):
    with pytest.raises(TenfoldError, match=message):
        decide(["a", "b", "c"], **override)


def test_an_ambiguous_reading_is_named():
    cells = ["1,234", "2,345", "3,456"]
    assert values(decide(cells))[0] == 1234
    assert "--decimal ," in decide(cells).notes[0]
    settled = decide(cells, decimal=",")
    assert (values(settled)[0], settled.notes) == (1.234, ())
    dates = decide(["03/04/2026", "04/04/2026", "05/04/2026"])
    assert values(dates)[0] == datetime(2026, 4, 3)
    assert "day first" in dates.notes[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("training", "cells", "expected"),
    [
        ([True, False], ["TRUE", "no", "1", "0.0"], ["true", "false", "true", "false"]),
        ([0, 1], ["1.0", "true", "2"], ["1", "1", "2"]),
        (["1", "2", "many"], [1.0, 5.0], ["1", "5.0"]),
        (["EU", "NA", "AS"], ["NA", "AF", "?"], ["NA", "AF", None]),
        (["a", "b", "c"], ["NA", " b ", ""], [None, "b", None]),
        ([1, 2, 3], [None, None], [None, None]),
        ([1.5, 2.5, 3.5], ["1,234", "2,5"], [1.234, 2.5]),
        ([1500, 2500, 3500], ["1,234", "2,500.5"], [1234, 2500.5]),
        (["1,5", "2,5", "3.000,5"], ["1.234", "1,234", "2,5"], [1234, 1.234, 2.5]),
        (["1,5", "2,5", "3,5"], ["1.234", "2.5"], [1.234, 2.5]),
        (["1,5", "2,5", "3.000,5"], [1.234, float("inf")], [1.234, None]),
        (["10%", "20%", "150%"], ["50%", "0.5"], [0.5, 0.5]),
        ([10, 20, 30], ["50%", "50"], [50, 50]),
        (["01/25/2026", "01/26/2026", "01/27/2026"], ["03/04/2026", "46085"], [datetime(2026, 3, 4)] * 2),
    ],
)
def test_a_later_table_in_any_dialect_and_each_row_alone(training, cells, expected):
    decided = decide(training)
    assert values(parse(decided, cells)) == expected
    assert [values(parse(decided, [cell]))[0] for cell in cells] == expected


def test_only_columns_of_numbers_show_the_decimal_mark():
    def first(others):
        table = read_table({"x": ["1.234", "2.345", "3.456"], "others": others})
        return values(decide_columns(table, ["x"]))[0]

    assert first(["1,2", "3,5", "4"]) == 1234
    assert first(["1,2", "all", "few"]) == 1.234


def test_no_columns_keep_the_number_of_rows():
    assert decide_columns(read_table({"x": [1, 2]}), []).frame.shape == (2, 0)


def test_columns_are_matched_by_name():
    saved = decide_columns(read_table({"a": [1, 2, 3], "b": [4, 5, 6]}), ["a", "b"]).columns
    later = parse_columns(read_table({"extra": [0], "B": [8], "a": [7]}), saved)
    assert later.frame.to_dicts() == [{"a": 7.0, "b": 8.0}]
    with pytest.raises(TenfoldError, match=r'2 columns .*"a", "b"'):
        parse_columns(read_table({"extra": [0]}), saved)


@pytest.mark.slow
@given(
    st.integers(-(10**11), 10**11),
    st.sampled_from([(",", "."), (".", ","), (" ", ","), ("\u202f", ","), ("'", "."), ("", ",")]),
    st.sampled_from(["{}", "${}", "{} €", "EUR {}"]),
)
def test_any_amount_is_read_back(cents, marks, form):
    written = f"{cents / 100:,.2f}".translate({ord(","): marks[0], ord("."): marks[1]})
    assert values(decide([form.format(written)], "continuous")) == [cents / 100]


@pytest.mark.slow
@given(
    st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)).map(
        lambda moment: moment.replace(microsecond=0)
    ),
    st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%y", "%d-%b-%y", "%A, %B %d, %Y"]),
    st.sampled_from([" %H:%M:%S", "T%H:%M:%SZ", " %I:%M:%S %p", "T%H:%M:%S.000+00:00"]),
)
def test_any_moment_is_read_back(moment, day, time):
    assert values(decide([moment.strftime(day + time)], "date")) == [moment]


def test_what_only_looks_like_a_number_or_a_date():
    assert number_readings(pl.Series(["1-2", "1,2,3", "1 2", "$", "1.2.3", "5e"]))["point"].count() == 0
    assert (
        date_readings(pl.Series(["2026-02-30", "2026-01-01 25:00", "May", "3-4"]))["day_first"].count() == 0
    )


@pytest.mark.slow
@given(st.lists(st.text("0129.,-/:%$ eNAT", max_size=10), min_size=1, max_size=8))
def test_any_cells_parse_again_as_they_were_decided(cells):
    training = decide(cells)
    assert parse(training, cells).frame.equals(training.frame)


@pytest.mark.parametrize(
    ("training", "cell", "strays", "option"),
    [
        (["01/25/2026", "01/26/2026", "01/27/2026"], "03/04/2026", ["13/01/2026"], {"dates": "dmy"}),
        ([1500, 2500, 3500], "1,234", ["2,5"], {"decimal": ","}),
        ([1.5, 2.5, 3.5], "1.234", ["2,5", "1,234"], {"decimal": ","}),
    ],
)
@pytest.mark.parametrize("copies", [1, 50])
def test_only_an_option_changes_how_a_model_reads_a_cell(training, cell, strays, option, copies):
    decided = decide(training)
    alone, batch = parse(decided, [cell]), parse(decided, [cell, *strays * copies])
    assert values(alone)[0] == values(batch)[0] != values(parse(decided, [cell], **option))[0]
    assert None not in values(batch)
    assert f"--{next(iter(option))} " in batch.notes[0]


def test_the_order_of_day_and_month_is_saved():
    decided = decide(["03/04/2026", "04/05/2026", "05/06/2026"], dates="mdy")
    later = parse(decided, ["01/02/2026"])
    assert (values(later), decided.notes, later.notes) == ([datetime(2026, 1, 2)], (), ())
    assert "1969 to 2068" in decide(["13/04/26", "14/04/31", "15/04/93"]).notes[0]


@pytest.mark.parametrize(
    ("cells", "hours"),
    [
        (["0:30", "15:00", "27:00:00", "-1:30"], [0.5, 15, 27, -1.5]),
        (["12:30 AM", "12:30 pm", "3:00PM"], [0.5, 12.5, 15]),
        (["1 days 03:00:00", "0 days 00:30:00", "2 days, 0:00:00"], [27, 0.5, 48]),
        (["PT1H30M", "P1DT3H", "2h 30m", "30m"], [1.5, 27, 2.5, 0.5]),
    ],
)
def test_times_and_durations_are_seconds(cells, hours):
    decided = decide(cells)
    assert values(decided) == [3600 * each for each in hours]
    assert [values(parse(decided, [cell]))[0] for cell in cells] == values(decided)


@pytest.mark.parametrize("form", ["{0:03}abc", "{0:02} kg", "{0}.{0}.{0}rc"])
@pytest.mark.parametrize("beside_a_unit", [False, True])
def test_an_ending_is_no_unit_unless_numbers_are_left(form, beside_a_unit):
    codes = [form.format(n) for n in range(40)]
    table = read_table({"code": codes, "mass": [f"{n}.5 kg" for n in range(40)]})
    typed = decide_columns(table, ["code", "mass"] if beside_a_unit else ["code"])
    assert (typed.columns[0].unit, typed.frame["code"].to_list()) == ("", codes)
    assert not any('"code" as numbers' in note for note in typed.notes)
    assert ('Read "mass" as numbers, in "kg".' in typed.notes) == beside_a_unit


def test_numbers_with_one_unit_are_numbers_and_with_marks_are_told():
    decided = decide([f"{n}.5 kg" for n in range(20)])
    assert values(parse(decided, ["3.5kg", "4", "5 lb"])) == [3.5, 4, None]
    assert values(decide(["1 m", "2 m", "3 m"], "continuous")) == [1, 2, 3]
    for odd in ("<5", "refused", "7 lb"):
        assert decide([*map(str, range(20)), *[odd] * 8]).nearly_numeric == {"x": [odd]}
    assert not decide(["<5", "5-9", "10+"]).nearly_numeric


def test_a_category_is_its_text():
    assert decide(["1.1", "1.10", "$2", "1e3"], "categorical").columns[0].levels == (
        "$2",
        "1.1",
        "1.10",
        "1e3",
    )


def test_a_column_of_vast_numbers_is_read():
    decided = decide([1e300, -2e300, 3e299, 1.0])
    assert (values(decided)[0], decided.misfits, values(parse(decided, [5e301]))) == (1e300, {}, [5e301])


@pytest.mark.parametrize("copies", [0, 1, 50])
def test_a_model_with_no_order_reads_the_day_first_and_says_so(copies):
    later = parse(
        decide(["2026-01-01", "2026-01-02", "2026-01-03"]), ["03/04/2026", *["01/13/2026"] * copies]
    )
    assert (values(later)[0].month, "--dates" in later.notes[0]) == (4, True)
