"""The usage workload. The arguments are the files and their format."""

import sys

import polars as pl

TEXTS = {"record_id": pl.String(), "subscriber": pl.String(), "service": pl.String()}
COUNTS = {"duration_s": pl.Int64(), "bytes": pl.Int64()}
MONEY = pl.Decimal(18, 4)


def scan(files: str, file_format: str) -> pl.LazyFrame:
    if file_format == "parquet":
        return pl.scan_parquet(files)
    if file_format == "jsonl":  # its reader takes no decimal with a point
        return pl.scan_ndjson(files, schema={**TEXTS, **COUNTS, "charge": pl.String()}).cast({"charge": MONEY})
    return pl.scan_csv(files, infer_schema=False, schema_overrides={**COUNTS, "charge": MONEY})


(
    scan(sys.argv[1], sys.argv[2])
    .filter(pl.col("record_id").is_first_distinct())  # takes half the time of unique
    .group_by("subscriber", "service")
    .agg(pl.len(), pl.sum("duration_s", "bytes", "charge"))
    .sink_csv("out/0.csv")
)
