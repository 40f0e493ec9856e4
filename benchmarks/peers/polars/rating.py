"""The rating workload. The argument is the files.

There is one hash join for each length of prefix, on integers. The price is in ten-thousandths.
"""

import sys
from decimal import Decimal

import polars as pl
from polars import col

LENGTHS = range(7, 0, -1)
RATES = pl.Schema(
    {"prefix": pl.String, "destination": pl.Categorical(), "per_minute": pl.Decimal(9, 4), "increment": pl.Int64}
)
CALLS = pl.Schema(
    {
        "call_id": pl.String,
        "caller": pl.String,
        "called": pl.String,
        "answered": pl.String,
        "seconds": pl.Int64,
        "result": pl.String,
    }
)

rates = pl.read_csv("rates.csv", schema=RATES).with_row_index("rate").lazy()
calls = (
    pl.scan_csv(sys.argv[1], schema=CALLS)
    .filter(result="ANSWERED")
    .filter(col("call_id").is_first_distinct())
    .filter(col("seconds").is_between(0, 86400), col("called").str.starts_with("+"))
    .select("caller", "seconds", digits=col("called").str.slice(1, 7).cast(pl.Int32))
)
for length in LENGTHS:
    some = rates.filter(col("prefix").str.len_bytes() == length)
    calls = calls.with_columns(prefix=col("digits") // 10 ** (7 - length)).join(
        some.select(col("prefix").cast(pl.Int32), col("rate").alias(f"rate_{length}")), on="prefix", how="left"
    )

prices = rates.select("rate", "destination", "increment", price=(col("per_minute") * 10_000).cast(pl.Int64))
billed = (col("seconds") + col("increment") - 1) // col("increment") * col("increment")
(
    calls.select("caller", "seconds", rate=pl.coalesce(f"rate_{length}" for length in LENGTHS))
    .join(prices, on="rate")
    .with_columns(billed=billed)
    .group_by("caller", "destination")
    .agg(calls=pl.len(), billed_seconds=pl.sum("billed"), charge=((col("billed") * col("price") + 30) // 60).sum())
    .with_columns((col("charge").cast(pl.Decimal(18, 4)) * Decimal("0.0001")).cast(pl.Decimal(18, 4)))
    .sink_csv("out/0.csv")
)
