"""The tables that need no download."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from tenfold.data.columns import SECONDS_A_DAY
from tenfold.data.connections import SQLite
from tenfold.data.database import DatabaseSource
from tenfold.data.source import Held, Source
from tenfold.data.table import ReadOptions, Table
from tenfold.errors import TenfoldError, suggestion

SHOP = "example:shop"
_SYNTHETIC = "This table is synthetic: tenfold generates it, and it describes no real people."
_SAVINGS = ("none", "low", "medium", "high")
_HOUSING_RISK = {"own": -0.4, "rent": 0.4, "family": 0.0}
_PURPOSE_RISK = {
    "buy a used car": 0.0,
    "renovate the kitchen": -0.4,
    "pay for a training course": -0.2,
    "replace the heating": -0.3,
    "start a small business": 0.5,
    "pay off overdue bills": 1.0,
}
_OPENINGS = ("Wants to", "Would like to", "Plans to", "Needs money to", "Asks for help to", "Hopes to")
_TIMES = (
    "this month",
    "before winter",
    "next spring",
    "as soon as possible",
    "within a year",
    "in the summer",
)
_CONTACTS = ("applied online", "came to the branch", "phoned twice", "sent by a broker", "wrote a letter")
# Each one's patients, their mean age, and what it adds to their log-odds.
_HOSPITALS = {"example:patients": (2000, 64, 0.0), "example:patients_elsewhere": (800, 60, -0.8)}
# Each category's typical amount, and what is bought.
_EXPENSES = {
    "meals": (35, ("lunch with", "dinner with", "coffee and cake with", "catering for")),
    "office": (60, ("printer paper for", "desk lamp for", "stamps and envelopes for", "toner for")),
    "software": (90, ("yearly licence for", "cloud storage for", "video calls plan for", "new domain for")),
    "travel": (180, ("train ticket to meet", "hotel night near", "taxi to meet", "flight to visit")),
}
_PEOPLE = ("the sales team", "a client", "the new office", "the design team", "a supplier", "the board")


def source_for(data: Any, options: ReadOptions) -> Source | None:
    if not isinstance(data, str | PathLike) or not (name := str(data)).lower().startswith("example:"):
        return None
    examples = {
        "example:iris": _iris,
        "example:credit": _credit,
        "example:expenses": _expenses,
        **dict.fromkeys(_HOSPITALS, lambda: _patients(name.lower())),
    }
    if name.lower() == SHOP:
        chosen = options if options.table or options.query else replace(options, table="customers")
        note = "This database is synthetic: tenfold generates it, and it describes no real people."
        return DatabaseSource(_Shop(SHOP, _shop_connection), chosen, (note,), "churned")
    if name.lower() not in examples:
        raise TenfoldError(f'There is no "{name}". {suggestion(name, [*examples, SHOP])}')
    return Held(replace(examples[name.lower()](), options=options))


def _iris() -> Table:
    from sklearn.datasets import load_iris

    iris = load_iris()
    frame = pl.DataFrame(iris.data, schema=["sepal_length", "sepal_width", "petal_length", "petal_width"])
    species = pl.Series("species", iris.target_names[iris.target].tolist())
    return Table("example:iris", frame.with_columns(species), default_target="species")


def _expenses() -> Table:
    """A third of the rows have a label, and every fortieth of those is wrong."""
    rows, random, names = 600, np.random.default_rng(0), list(_EXPENSES)
    codes = random.integers(len(names), size=rows)
    typical, items = zip(*(_EXPENSES[names[code]] for code in codes), strict=True)
    bought = np.where(random.random(rows) < 0.15, "paid by card for", [random.choice(each) for each in items])
    labelled = np.arange(rows) % 3 == 0
    given = np.where(np.arange(rows) % 120 == 60, (codes + 1) % len(names), codes)
    frame = pl.DataFrame(
        {
            "description": [f"{each} {random.choice(_PEOPLE)}" for each in bought],
            "amount": random.lognormal(np.log(typical), 0.6).round(2),
            "category": [names[code] if known else None for code, known in zip(given, labelled, strict=True)],
        }
    )
    return Table("example:expenses", frame, notes=(_SYNTHETIC,), default_target="category")


def _patients(name: str) -> Table:
    """Readmission within 30 days. As in many records, a glucose of 0 was not measured."""
    rows, mean_age, shift = _HOSPITALS[name]
    random = np.random.default_rng(rows)
    age = random.normal(mean_age, 13, rows).clip(18, 99).round()
    sodium = random.normal(139, 4, rows).round()
    glucose = random.lognormal(4.75, 0.28, rows).round(1)
    stays = random.poisson(0.8, rows)
    diabetes = random.random(rows) < 0.3
    ward = random.choice(["cardiology", "medicine", "surgery"], rows, p=[0.2, 0.5, 0.3])
    risk = (
        shift
        - 2.7
        + 0.06 * np.maximum(age - 62, 0)
        + 1.6 * np.log1p(((sodium - 140) / 6) ** 2)
        + np.where(diabetes, 2.4, 0.4) * np.log(glucose / 110)
        + 0.35 * stays
        + 0.4 * (ward == "cardiology")
        - 0.5 * (ward == "surgery")
    )
    frame = pl.DataFrame(
        {
            "age": age.astype(int),
            "sodium": sodium.astype(int),
            "glucose": np.where(random.random(rows) < 0.08, 0, glucose),
            "earlier_stays": stays,
            "diabetes": np.where(diabetes, "yes", "no").tolist(),
            "sex": random.choice(["female", "male"], rows).tolist(),
            "ward": ward.tolist(),
            "readmitted": np.where(risk > random.logistic(size=rows), "yes", "no").tolist(),
        }
    )
    return Table(name, frame, notes=(_SYNTHETIC,), default_target="readmitted")


def _credit() -> Table:
    rows, random = 1000, np.random.default_rng(0)
    age = np.clip(19 + random.gamma(3, 7, rows), 19, 78).astype(int)
    income = np.round(random.lognormal(10.5, 0.45, rows), -2)
    amount = np.round(random.lognormal(8.9, 0.7, rows), -1)
    months = random.choice([12, 24, 36, 48, 60], rows)
    savings = random.choice(len(_SAVINGS), rows, p=[0.25, 0.35, 0.25, 0.15])
    housing = random.choice(list(_HOUSING_RISK), rows, p=[0.45, 0.4, 0.15])
    guarantor = random.random(rows) < 0.25
    purpose = random.choice(list(_PURPOSE_RISK), rows)
    burden = np.log(amount / income / months * 12)
    risk = (
        0.8 * burden
        + 1.3 * ((age < 27) | (age > 62))
        + 1.6 * ((burden > -2.3) & (savings == 0))
        - 0.45 * savings
        - 0.8 * guarantor
        + np.array([_HOUSING_RISK[each] for each in housing])
        + np.array([_PURPOSE_RISK[each] for each in purpose])
        + 0.8 * random.logistic(size=rows)
    )
    phrases = [
        random.choice(_OPENINGS, rows),
        purpose,
        random.choice(_TIMES, rows),
        random.choice(_CONTACTS, rows),
    ]
    frame = pl.DataFrame(
        {
            "applied": np.datetime64("2023-01-01") + random.integers(0, 730, rows).astype("timedelta64[D]"),
            "age": age,
            "income": income,
            "amount": amount,
            "months": months,
            "savings": [_SAVINGS[level] for level in savings],
            "housing": housing.tolist(),
            "guarantor": np.where(guarantor, "yes", "no").tolist(),
            "remarks": ["{} {} {}; {}".format(*parts) for parts in zip(*phrases, strict=True)],
            "status": np.where(risk > np.quantile(risk, 0.8), "bad", "good").tolist(),
        }
    )
    gaps = {"income": 0.06, "savings": 0.04, "housing": 0.02, "remarks": 0.05}
    frame = frame.with_columns(
        pl.when(pl.Series(random.random(rows) >= share)).then(pl.col(name)).alias(name)
        for name, share in gaps.items()
    )
    return Table(
        "example:credit",
        frame,
        notes=(_SYNTHETIC,),
        default_target="status",
        declared_orders={"savings": _SAVINGS},
    )


class _Shop(SQLite):
    server = SHOP


@contextmanager
def _shop_connection() -> Iterator[sqlite3.Connection]:
    """To a copy in memory, so that nothing can change the example."""
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.deserialize(_shop())
        yield connection


@cache
def _shop() -> bytes:
    """Each customer orders at a pace of their own. Some leave, and order less often and for less before."""
    customers, products, random = 1500, 40, np.random.default_rng(0)
    day, start = SECONDS_A_DAY, np.datetime64("2023-01-01T00:00:00")
    category = random.choice(["books", "garden", "groceries", "kitchen", "toys"], products)
    price = np.round(random.lognormal(3, 0.6, products), 2)
    as_of = random.integers(0, 730, customers)  # in days, as are the other times
    region = random.choice(["north", "east", "south", "west"], customers)
    plan = random.choice(["basic", "plus", "premium"], customers, p=[0.55, 0.3, 0.15])
    joined = as_of - random.uniform(90, 400, customers)
    pace = random.lognormal(-3.3, 0.45, customers) * np.where(plan == "basic", 0.9, 1.1)
    leaves = random.random(customers) < np.where(plan == "basic", 0.26, 0.2)
    left = np.where(leaves, as_of + random.uniform(-75, 15, customers), np.inf)

    span = np.minimum(left, as_of + 120) - joined
    who = np.repeat(np.arange(customers), random.poisson(pace * span) + 1)
    when = joined[who] + random.random(len(who)) * span[who]
    fading = left[who] - when < 90
    kept = ~fading | (random.random(len(who)) < 0.7)
    order = np.flatnonzero(kept)[np.argsort(when[kept])]
    who, seconds, fading = who[order], (when[order] * day).astype(int), fading[order]
    # Groceries are a habit, which those who leave have less often.
    habit = random.random(len(who)) < np.where(leaves[who], 0.1, 0.3)
    groceries = np.flatnonzero(category == "groceries")
    product = np.where(habit, random.choice(groceries, len(who)), random.integers(0, products, len(who)))
    amount = np.round(price[product] * (1 + random.poisson(np.where(fading, 0.3, 1))), 2)
    channel = random.choice(["web", "app", "store"], len(who), p=[0.5, 0.3, 0.2])
    after = seconds - as_of[who] * day
    churned = ~np.isin(np.arange(customers), who[(after >= 0) & (after < 90 * day)])

    tables = {
        "customers (customer_id INTEGER PRIMARY KEY, as_of DATE, region TEXT, plan TEXT, churned TEXT)": (
            np.arange(customers) + 1,
            (start.astype("M8[D]") + as_of).astype(str),
            region,
            plan,
            np.where(churned, "yes", "no"),
        ),
        "orders (customer_id INTEGER, ordered_at TIMESTAMP, product_id INTEGER, amount REAL, channel TEXT)": (
            who + 1,
            np.char.replace((start + seconds).astype(str), "T", " "),
            product + 1,
            amount,
            channel,
        ),
        "products (product_id INTEGER PRIMARY KEY, category TEXT, price REAL)": (
            np.arange(products) + 1,
            category,
            price,
        ),
    }
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        for table, columns in tables.items():
            connection.execute(f"CREATE TABLE {table}")
            rows = zip(*(each.tolist() for each in columns), strict=True)
            connection.executemany(
                f"INSERT INTO {table.split()[0]} VALUES ({', '.join('?' * len(columns))})", rows
            )
        connection.execute("CREATE INDEX orders_by_customer ON orders (customer_id, ordered_at)")
        return connection.serialize()
