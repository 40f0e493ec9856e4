-- One hash join for each length of prefix, on integers. The calls go into a table first, or else DuckDB
-- takes them for few and builds the joins on them. The price is in ten-thousandths, as decimals divide as doubles.
SET preserve_insertion_order = false;
CREATE TABLE rates AS
SELECT row_number() OVER () AS id, prefix::INT AS digits, length(prefix) AS length, destination,
  (per_minute * 10000)::BIGINT AS price, increment
FROM read_csv('rates.csv', header = true, auto_detect = false,
  columns = {prefix: 'VARCHAR', destination: 'VARCHAR', per_minute: 'DECIMAL(9,4)', increment: 'BIGINT'});

CREATE TABLE calls AS
SELECT caller, seconds, substr(called, 2, 7)::INT AS digits
FROM (
  SELECT DISTINCT ON (call_id) caller, called, seconds
  FROM read_csv('{{.Files}}', header = true, auto_detect = false, columns = {call_id: 'VARCHAR', caller: 'VARCHAR',
    called: 'VARCHAR', answered: 'TIMESTAMP', seconds: 'BIGINT', result: 'VARCHAR'})
  WHERE result = 'ANSWERED'
)
WHERE seconds BETWEEN 0 AND 86400 AND starts_with(called, '+');

COPY (
  WITH matched AS (
    SELECT caller, seconds, coalesce(r7.id, r6.id, r5.id, r4.id, r3.id, r2.id, r1.id) AS id
    FROM calls c
    LEFT JOIN (FROM rates WHERE length = 7) r7 ON r7.digits = c.digits
    LEFT JOIN (FROM rates WHERE length = 6) r6 ON r6.digits = c.digits // 10
    LEFT JOIN (FROM rates WHERE length = 5) r5 ON r5.digits = c.digits // 100
    LEFT JOIN (FROM rates WHERE length = 4) r4 ON r4.digits = c.digits // 1000
    LEFT JOIN (FROM rates WHERE length = 3) r3 ON r3.digits = c.digits // 10000
    LEFT JOIN (FROM rates WHERE length = 2) r2 ON r2.digits = c.digits // 100000
    LEFT JOIN (FROM rates WHERE length = 1) r1 ON r1.digits = c.digits // 1000000
  ), rated AS (
    SELECT caller, destination, price, (seconds + increment - 1) // increment * increment AS billed
    FROM matched JOIN rates USING (id)
  )
  SELECT caller, destination, count(*) AS calls, sum(billed) AS billed_seconds,
    sum((billed * price + 30) // 60)::BIGINT * 0.0001 AS charge
  FROM rated GROUP BY caller, destination
) TO 'out/0.csv'
