-- The prices and tiers are written in, which spares two joins. Money is in whole small units until the last step.
-- An id is also the event's place in the input, which decides between equal times.
SET session_timezone = 'UTC', date_time_output_format = 'iso', output_format_decimal_trailing_zeros = 1;
CREATE FUNCTION nearest AS (n, d) -> intDiv(2 * n + d, 2 * d);
CREATE FUNCTION money AS cents -> toDecimal64(cents, 2) / 100;

CREATE TEMPORARY TABLE events AS
SELECT toInt64(id) AS place, type = 'completion' AS completion, time, toDateTime(toStartOfMonth(time)) AS month,
  subject AS customer, data.user AS user, data.model AS model, data.tokens AS tokens, data.gb AS gb
FROM file('{{.Files}}', JSONEachRow, 'id String, source String, type String, time DateTime, subject String,
  data Tuple(user String, model String, tokens Int64, gb Decimal(9,1))')
WHERE type IN ('completion', 'storage') AND tokens >= 0 AND gb >= 0
LIMIT 1 BY source, id;

CREATE TEMPORARY TABLE balances AS
SELECT customer, month, time, tokens, row_number() OVER so_far AS nth, sum(tokens) OVER so_far AS after
FROM events WHERE completion
WINDOW so_far AS (PARTITION BY customer, month ORDER BY time, place ROWS UNBOUNDED PRECEDING);

INSERT INTO FUNCTION file('out/tokens/0.csv', CSVWithNames)
SELECT customer, model, month, addMonths(month, 1), sum(tokens),
  money(nearest(sum(tokens * multiIf(model = 'small', 200, time < '2026-01-15', 1500, 1200)), 1000000))
FROM events WHERE completion GROUP BY customer, model, month;

INSERT INTO FUNCTION file('out/requests/0.csv', CSVWithNames)
SELECT b.customer, plan, month, addMonths(month, 1), count(),
  money(sum(multiIf(plan = 'starter', if(nth = 1, 0, 50), nth <= 2, 0, nth = 3, 30, 10)))
FROM balances b ASOF JOIN file('customers.csv', CSVWithNames, 'customer String, since DateTime, plan String') p
  ON b.customer = p.customer AND time >= since
GROUP BY b.customer, plan, month;

INSERT INTO FUNCTION file('out/users/0.csv', CSVWithNames)
SELECT customer, month, addMonths(month, 1), uniqExact(user) AS users,
  money((least(users, 10) - 1) * 800 + greatest(users - 10, 0) * 500)
FROM events WHERE completion GROUP BY customer, month;

INSERT INTO FUNCTION file('out/alerts/0.csv', CSVWithNames)
SELECT customer, time, after FROM balances WHERE after >= 1000000 AND after - tokens < 1000000;

-- A reading counts in its own month, and in each later one that it lasts into.
INSERT INTO FUNCTION file('out/storage/0.csv', CSVWithNames)
WITH readings AS (
  SELECT customer, gb, time,
    lead(time, 1, toDateTime('2026-04-01')) OVER (PARTITION BY customer ORDER BY time, place) AS next
  FROM events WHERE NOT completion
), held AS (
  SELECT customer, first, addMonths(first, 1) AS last, max(gb) AS peak, last - first AS seconds,
    sum(toInt64(gb * 10) * (least(next, last) - greatest(time, first))) AS area
  FROM readings ARRAY JOIN arrayMap(n -> addMonths(toDateTime('2026-01-01'), n), range(3)) AS first
  WHERE time < last AND (time >= first OR next > first)
  GROUP BY customer, first HAVING peak > 0 OR max(time) >= first
)
SELECT customer, first, last, peak,
  toDecimal64(nearest(area * 100, seconds), 3) / 1000, money(nearest(area * 25, seconds * 10))
FROM held
