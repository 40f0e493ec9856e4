"""The metering workload. The argument is the files.

The prices and tiers are written in, which spares two joins. Money is in whole small units until the last step.
An id is also the event's place in the input, which decides between equal times.
"""

import sys
from datetime import datetime
from decimal import Decimal

import polars as pl
from polars import col

STAMP = "%Y-%m-%dT%H:%M:%SZ"
MONTH_END = col("month").dt.offset_by("1mo").alias("month_end")


def nearest(dividend: pl.Expr, divisor: pl.Expr | int) -> pl.Expr:
    return (2 * dividend + divisor) // (2 * divisor)


def decimal(units: pl.Expr, places: int) -> pl.Expr:
    return units.cast(pl.Decimal(18, places)) * Decimal(1).scaleb(-places)


def money(cents: pl.Expr) -> pl.Expr:
    return decimal(cents, 2).cast(pl.Decimal(18, 2)).alias("amount")


def read_events() -> pl.LazyFrame:
    data = pl.Struct({"user": pl.String, "model": pl.String, "tokens": pl.Int64, "gb": pl.String})
    schema = pl.Schema({name: pl.String for name in ("id", "source", "type", "time", "subject")} | {"data": data})
    return (
        pl.scan_ndjson(sys.argv[1], schema=schema)
        .unnest("data")
        .cast({"gb": pl.Decimal(9, 1)})  # the reader takes no decimal with a point
        .filter(col("type").is_in(["completion", "storage"]), (col("tokens") >= 0) | (col("gb") >= 0))
        .filter(pl.struct("source", "id").is_first_distinct())
        .select(
            col("id").cast(pl.Int64),
            col("time").str.to_datetime(STAMP),
            "user",
            "model",
            "tokens",
            "gb",
            customer=col("subject").cast(pl.Categorical),
            completion=col("type") == "completion",
        )
        .with_columns(month=col("time").dt.truncate("1mo"))
        .sort("time", "id")
        .collect()
        .lazy()
    )


def tokens(completions: pl.LazyFrame) -> pl.LazyFrame:
    price = pl.when(model="small").then(200).when(col("time") < datetime(2026, 1, 15)).then(1500).otherwise(1200)
    return (
        completions.group_by("customer", "model", "month")
        .agg(col("tokens").sum(), cost=(col("tokens") * price).sum())
        .select("customer", "model", "month", MONTH_END, "tokens", money(nearest(col("cost"), 1_000_000)))
    )


def requests(completions: pl.LazyFrame) -> pl.LazyFrame:
    schema = pl.Schema({"customer": pl.Categorical(), "since": pl.Date, "plan": pl.Categorical()})
    plans = pl.scan_csv("customers.csv", schema=schema).cast({"since": pl.Datetime}).sort("since")
    nth = col("nth")
    starter = pl.when(nth == 1).then(0).otherwise(50)
    growth = pl.when(nth <= 2).then(0).when(nth == 3).then(30).otherwise(10)
    return (
        completions.with_columns(nth=col("id").cum_count().over("customer", "month"))
        .join_asof(plans, left_on="time", right_on="since", by="customer", check_sortedness=False)
        .group_by("customer", "plan", "month")
        .agg(requests=pl.len(), cents=pl.when(plan="starter").then(starter).otherwise(growth).sum())
        .select("customer", "plan", "month", MONTH_END, "requests", money(col("cents")))
    )


def users(completions: pl.LazyFrame) -> pl.LazyFrame:
    count = col("users").cast(pl.Int64)
    cents = (count.clip(upper_bound=10) - 1) * 800 + (count - 10).clip(lower_bound=0) * 500
    return (
        completions.group_by("customer", "month")
        .agg(users=col("user").n_unique())
        .select("customer", "month", MONTH_END, "users", money(cents))
    )


def alerts(completions: pl.LazyFrame) -> pl.LazyFrame:
    return (
        completions.with_columns(after=col("tokens").cum_sum().over("customer", "month"))
        .filter(col("after") >= 1_000_000, col("after") - col("tokens") < 1_000_000)
        .select("customer", "time", "after")
    )


def storage(readings: pl.LazyFrame) -> pl.LazyFrame:
    """A reading counts in its own month, and in each later one that it lasts into."""
    months = pl.LazyFrame({"month": [datetime(2026, month, 1) for month in (1, 2, 3)]}).with_columns(MONTH_END)
    time, until, first, last = col("time"), col("until"), col("month"), col("month_end")
    held = (pl.min_horizontal(until, last) - pl.max_horizontal(time, first)).dt.total_seconds()
    seconds = (last - first).dt.total_seconds()
    return (
        readings.select("customer", "gb", time, until=time.shift(-1, fill_value=datetime(2026, 4, 1)).over("customer"))
        .join(months, how="cross")
        .filter(time < last, (time >= first) | (until > first))
        .group_by("customer", first, last)
        .agg(peak=col("gb").max(), latest=time.max(), area=((col("gb") * 10).cast(pl.Int64) * held).sum())
        .filter((col("peak") > 0) | (col("latest") >= first))
        .select(
            "customer",
            first,
            last,
            "peak",
            decimal(nearest(col("area") * 100, seconds), 3).cast(pl.Decimal(18, 3)),
            money(nearest(col("area") * 25, seconds * 10)),
        )
    )


def main() -> None:
    events = read_events()
    completions = events.filter("completion")
    branches = {
        "tokens": tokens(completions),
        "requests": requests(completions),
        "users": users(completions),
        "alerts": alerts(completions),
        "storage": storage(events.filter(~col("completion"))),
    }
    pl.collect_all(
        rows.sink_csv(f"out/{name}/0.csv", datetime_format=STAMP, lazy=True) for name, rows in branches.items()
    )


main()
