"""A small synthetic shop: customers, their orders, and the products."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from tenfold import Join

START = datetime(2024, 1, 1)


def shop(customers=120, orders=1500, seed=0):
    """A customer is asked about twice. Orders often share a time, or fall on a moment, and some have gaps."""
    rng = np.random.default_rng(seed)

    def times(hours):
        return pl.Series([START + timedelta(hours=7 * int(each)) for each in hours])

    def gappy(values):
        return pl.Series(values).scatter(np.flatnonzero(rng.random(orders) < 0.1), None)

    ids, buyers = np.tile(np.arange(customers), 2), rng.integers(3, customers + 5, size=orders)
    rich = rng.random(customers + 5) < 0.5
    return {
        "customers": pl.DataFrame(
            {
                "customer": ids,
                "day": times(5 * rng.integers(40, 200, size=len(ids))),
                "age": rng.integers(20, 70, size=len(ids)),
                "y": np.where(rich[ids] ^ (rng.random(len(ids)) < 0.15), "stays", "leaves"),
            }
        ),
        "orders": pl.DataFrame(
            {
                "order_id": np.arange(orders),
                "customer": buyers,
                "at": times(5 * rng.integers(220, size=orders) + rng.integers(2, size=orders)),
                "product_id": rng.integers(12, size=orders),
                "amount": gappy((rng.gamma(2, 10, orders) + 30 * rich[buyers]).round(2)),
                "channel": gappy(rng.choice(["web", "shop", "it's 100%"], orders)),
                "paid": rng.random(orders) < 0.8,
            }
        ),
        "products": pl.DataFrame(
            {"product_id": range(11), "price": np.arange(11) ** 2 / 4, "line": list("aaaabbbbccc")}
        ),
    }


def joins(tables):
    return [
        Join(tables["orders"], on="customer", at="at", name="orders"),
        Join(tables["products"], on="product_id", name="products"),
    ]
