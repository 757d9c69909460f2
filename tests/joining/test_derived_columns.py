from datetime import UTC, date, datetime, timedelta
from statistics import mean, stdev

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from related import START, joins, shop

from tenfold import Join, TenfoldError
from tenfold.data.reading import open_source
from tenfold.data.table import ReadOptions
from tenfold.joining.joined import joined, joined_again


def derive(rows, given, as_of="day"):
    return joined(open_source(rows, ReadOptions()), given, as_of)


def history(as_of="day", **columns):
    """Two rows of key 1, and the derived columns of both."""
    rows = pl.DataFrame({"k": [1, 1], "day": columns.pop("moments")})
    return derive(rows, [Join(pl.DataFrame({"k": 1, **columns}), on="k", at="at", name="h")], as_of).whole()


def by_hand(derived, moment, own):
    """From the plain meaning of each aggregate."""
    seen = [row for row in own if row["at"] < moment]
    start = moment - timedelta(milliseconds=derived.window) if derived.window else datetime.min

    def cells(rows):
        found = [row[derived.column[1]] for row in rows if row[derived.column[1]] is not None]
        return [str(each) for each in found] if derived.column[1] == "product_id" else found

    inside, earlier = [r for r in seen if r["at"] >= start], [r for r in seen if r["at"] < start]
    if derived.aggregate == "rows":
        return len(inside)
    if derived.aggregate.startswith("since"):
        pick = min if derived.aggregate == "since_first" else max
        return (moment - pick(row["at"] for row in seen)) / timedelta(days=1) if seen else None
    values = cells(inside)
    match derived.aggregate:
        case "last":
            values = cells([row for row in seen if row["at"] == max(each["at"] for each in seen)])
            return None if not values else max(values) if isinstance(values[0], str) else mean(values)
        case "total":
            return sum(values)
        case "different":
            return len(set(values))
        case "spread":
            return stdev(values) if len(values) > 1 else None
        case "trend":
            return mean(values) - mean(cells(earlier)) if values and cells(earlier) else None
        case "share":
            return values.count(derived.level) / len(values) if values else None
    return mean(values) if values else None


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_each_derived_column_is_what_its_name_says(seed):
    tables = shop(customers=30, orders=300, seed=seed)
    table = derive(tables["customers"], joins(tables)).whole()
    orders = tables["orders"].join(tables["products"], on="product_id", how="left").to_dicts()
    assert len({each.aggregate for each in table.relations.derived}) == 10
    for row in table.frame.iter_rows(named=True):
        own = [each for each in orders if each["customer"] == row["customer"]]
        for each in table.relations.derived:
            assert row[each.name] == pytest.approx(by_hand(each, row["day"], own), abs=1e-4), each.name
    assert {"orders: mean amount, last 90 days", "orders: mean price"} <= set(table.frame.columns)
    assert not [name for name in table.frame.columns if "order_id" in name or "mean product_id" in name]


def spoilt(orders, later, seed):
    """The later rows get other cells, some go, and some come twice."""
    rng = np.random.default_rng(seed)
    changed = orders.filter(later).with_columns(
        pl.col("at") + timedelta(hours=int(rng.integers(3))),
        amount=pl.col("amount") * 1e4 + 1,
        channel=pl.lit("future"),
        product_id=pl.lit(3, pl.Int64),
        paid=~pl.col("paid"),
    )
    return pl.concat([orders.filter(~later), changed.sample(fraction=1.5, with_replacement=True, seed=seed)])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_changing_any_later_row_changes_nothing(seed):
    tables = shop(customers=40, orders=400, seed=seed)
    rows, orders = tables["customers"], tables["orders"]
    first = derive(rows, joins(tables))
    # For training, not even the choice of columns.
    last = orders.join(rows.group_by("customer").agg(pl.max("day")), on="customer", how="left")
    again = derive(
        rows, joins(tables | {"orders": spoilt(orders, (last["at"] >= last["day"]).fill_null(True), seed)})
    )
    assert again.relations.derived == first.relations.derived
    assert_frame_equal(again.whole().frame, first.whole().frame, check_exact=True)
    # For a model, no row up to any one moment.
    moment = rows["day"].sort()[len(rows) // 2]
    given = joins(tables | {"orders": spoilt(orders, orders["at"] >= moment, seed)})
    changed = joined_again(open_source(rows, ReadOptions()), first.relations, given, None).whole().frame
    early = rows["day"] <= moment
    assert_frame_equal(changed.filter(early), first.whole().frame.filter(early), check_exact=True)
    assert not changed.equals(first.whole().frame)


DAYS = [date(2024, 1, day) for day in (1, 2, 3)]


@pytest.mark.parametrize(
    "at",
    [DAYS, ["1 Jan 2024", "2 Jan 2024", "3 Jan 2024"], [datetime(2024, 1, day) for day in (1, 2, 3)]],
    ids=["dates", "text", "midnights"],
)
def test_a_row_with_no_time_of_day_is_known_only_once_its_day_is_over(at):
    moments = [datetime(2024, 1, 3, 18), datetime(2024, 1, 4, 0, 1)]
    assert history(moments=moments, at=at).frame["h: rows"].to_list() == [2, 3]


def test_a_moment_with_no_time_of_day_is_the_start_of_its_day():
    at = [datetime(2024, 1, 1, 9), datetime(2024, 1, 1, 23, 59, 59), datetime(2024, 1, 2, 0, 0, 1)]
    assert history(moments=DAYS[1:], at=at).frame["h: rows"].to_list() == [2, 3]


def test_times_of_different_zones_are_compared_as_instants():
    at = ["2024-01-01T01:00:00Z", "2024-01-02T07:30:00-05:00", "2024-01-02T20:30:00+09:00"]
    moments = pl.Series([datetime(2024, 1, 2, hour, tzinfo=UTC) for hour in (12, 13)])
    table = history(moments=moments.dt.convert_time_zone("Asia/Tokyo"), at=at)
    assert (table.frame["h: rows"].to_list(), table.join_warnings) == ([2, 3], ())


def test_where_only_one_time_has_a_zone_no_zone_could_show_a_later_row():
    at = ["2024-01-01T01:00:00Z", "2024-01-02T03:30:00Z"]  # in Tokyo, half past twelve
    table = history(moments=[datetime(2024, 1, 2, 12), datetime(2024, 1, 3, 12)], at=at)
    assert table.frame["h: rows"].to_list() == [1, 2]
    assert "only one has a time zone" in table.join_warnings[0]


def test_times_may_be_numbers_but_not_on_one_side_only():
    table = history(moments=[3, 10], at=[1, 2, 3, 9], x=[1.0, 2.0, 30.0, 4.0])
    assert table.frame["h: mean x"].to_list() == [1.5, 9.25]
    with pytest.raises(TenfoldError, match="one holds dates and the other numbers"):
        history(moments=[3, 10], at=DAYS)


def test_a_history_needs_a_moment_which_may_be_one_date():
    tables = shop()
    with pytest.raises(TenfoldError, match="see its own future"):
        derive(tables["customers"], joins(tables), None)
    frame = derive(tables["customers"], joins(tables), "2024-06-01").whole().frame
    earlier = tables["orders"].filter(pl.col("at") < datetime(2024, 6, 1))
    assert frame["orders: rows"].to_list() == [
        (earlier["customer"] == each).sum() for each in frame["customer"]
    ]


def test_a_lookup_gives_its_columns_and_an_age_but_no_date_that_lies_ahead():
    rows = pl.DataFrame({"id": [1.0, 2.0, 3.0, None], "day": [START] * 4})
    people = pl.DataFrame(
        {"person": ["1", "2"], "born": [date(2023, 12, 22), date(2024, 2, 1)], "town": ["x", "y"]}
    )
    towns = pl.DataFrame({"town": ["x", "y"], "size": [5.5, 7.5]})
    table = derive(rows, [Join(people, on="id=person", name="people"), Join(towns, on="town", name="towns")])
    assert table.whole().frame.drop("id", "day").to_dict(as_series=False) == {
        "people: days since born": [10, None, None, None],
        "people: town": ["x", "y", None, None],
        "towns: size": [5.5, 7.5, None, None],
    }
    assert 'it has the date "born"' in table.warnings[0]


def test_several_rows_a_key_are_summarized_and_a_key_may_have_several_columns():
    rows = pl.DataFrame({"a": [1, 1, 2], "b": ["x", "y", "x"]})
    parts = pl.DataFrame({"a": [1, 1, 1, 1], "b": ["x", "x", "x", "y"], "v": [1.0, 2.0, 6.0, 5.0]})
    frame = derive(rows, [Join(parts, on="a,b", name="parts")], None).whole().frame
    assert (frame["parts: rows"].to_list(), frame["parts: mean v"].to_list()) == ([3, 1, 0], [3, 5, None])


def test_keys_that_are_spelt_otherwise_are_pointed_out():
    rows = pl.DataFrame({"id": [f"{each:03}" for each in range(90, 300)]})
    other = pl.DataFrame({"id": range(90, 300), "v": np.arange(210) % 7})
    [warning] = derive(rows, [Join(other, on="id", name="other")], None).warnings
    assert (
        '10 more would, but for leading zeros or letter case (such as "090" here, and "90" there)' in warning
    )
    with pytest.raises(TenfoldError, match='0 of the 210 values of "id" have a row in other'):
        derive(rows, [Join(other.with_columns(pl.col("id") + 1000), on="id", name="other")], None)


def test_a_wide_history_gives_a_bounded_number_of_columns():
    tables, rng = shop(), np.random.default_rng(0)
    wide = tables["orders"].with_columns(pl.Series(f"v{at}", rng.normal(size=1500)) for at in range(40))
    table = derive(tables["customers"], joins(tables | {"orders": wide})).whole()
    assert 70 < len(table.relations.derived) <= 80
    assert "plainest are kept" in table.notes[-1]


def test_a_column_that_is_empty_at_first_is_still_read_as_numbers():
    tables = shop()
    late = pl.when(pl.int_range(pl.len()) > 1100).then(pl.col("amount").cast(pl.String))
    given = joins(tables | {"orders": tables["orders"].with_columns(tip=late)})
    assert "orders: mean tip" in derive(tables["customers"], given).head().frame


@pytest.mark.parametrize(
    ("join", "said"),
    [
        ("orders.csv", "Say which column links orders"),
        ("orders.csv on client", 'no column "client"'),
        ("orders.csv on client=customer", "Neither"),
        ("orders.csv on customer at channel", "neither dates nor numbers"),
        ("absent.csv on customer", "There is no file"),
    ],
)
def test_a_bad_join_is_explained(join, said):
    tables = shop(customers=10, orders=50)
    tables["orders"].write_csv("orders.csv")
    with pytest.raises(TenfoldError, match=said):
        derive(tables["customers"], [join])
