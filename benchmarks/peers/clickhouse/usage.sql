-- Duplicates are exact copies here, so any one will do. GROUP BY is faster than DISTINCT and LIMIT BY.
SET output_format_decimal_trailing_zeros = 1;
INSERT INTO FUNCTION file('out/0.csv', CSVWithNames)
WITH fresh AS (
  SELECT any(subscriber) AS subscriber, any(service) AS service,
    any(duration_s) AS duration_s, any(bytes) AS bytes, any(charge) AS charge
  FROM file('{{.Files}}',
    {{if eq .Format "parquet"}} Parquet {{else if eq .Format "jsonl"}} JSONEachRow {{else}} CSVWithNames {{end}},
    'record_id String, subscriber String, service String, duration_s Int64, bytes Int64, charge Decimal(18,4)')
  GROUP BY record_id
)
SELECT subscriber, service, count(), sum(duration_s), sum(bytes), sum(charge) FROM fresh GROUP BY subscriber, service
