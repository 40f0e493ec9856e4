-- What examples/metering must give, worked out from the price plan with no help from Weir.
-- Money is in whole small units until the last step.
SET TimeZone = 'UTC';
CREATE MACRO stamp(t) AS strftime(t, '%Y-%m-%dT%H:%M:%SZ');
CREATE MACRO period(month) AS stamp(month) || ',' || stamp(month + INTERVAL 1 MONTH);
CREATE MACRO nearest(n, d) AS (2 * n::HUGEINT + d) // (2 * d::HUGEINT);
CREATE MACRO money(cents) AS (cents * 0.01)::DECIMAL(18, 2);

CREATE TABLE events AS
SELECT DISTINCT ON (id) id::BIGINT AS id, type, time, date_trunc('month', time)::TIMESTAMP AS month, subject AS customer, data.*,
  regexp_extract(filename, '(\d+)\.jsonl', 1)::INT // getvariable('files_per_batch') AS batch
FROM read_json('in/*.jsonl', filename = true, columns = {id: 'VARCHAR', type: 'VARCHAR', time: 'TIMESTAMP', subject: 'VARCHAR',
  data: 'STRUCT("user" VARCHAR, model VARCHAR, tokens BIGINT, gb DECIMAL(9, 1))'})
ORDER BY id, filename;

CREATE TABLE completions AS
SELECT e.*, c.plan, row_number() OVER so_far AS nth, sum(tokens) OVER so_far AS tokens_so_far
FROM events e ASOF JOIN (SELECT customer, since::TIMESTAMP AS since, plan FROM 'customers.csv') c
  ON e.customer = c.customer AND e.time >= c.since
WHERE type = 'completion'
WINDOW so_far AS (PARTITION BY e.customer, month ORDER BY batch, time, id ROWS UNBOUNDED PRECEDING);

SELECT concat_ws(',', 'tokens', customer, model, period(month), sum(tokens), money(nearest(sum(tokens *
  CASE WHEN model = 'small' THEN 200 WHEN time < '2026-01-15' THEN 1500 ELSE 1200 END), 1000000)))
FROM completions GROUP BY customer, model, month;

SELECT concat_ws(',', 'requests', customer, plan, period(month), count(*), money(sum(CASE
  WHEN plan = 'starter' THEN if(nth = 1, 0, 50) WHEN nth <= 2 THEN 0 WHEN nth = 3 THEN 30 ELSE 10 END)))
FROM completions GROUP BY customer, plan, month;

SELECT concat_ws(',', 'users', customer, period(month), n, money((least(n, 10) - 1) * 800 + greatest(n - 10, 0) * 500))
FROM (SELECT customer, month, count(DISTINCT "user") AS n FROM completions GROUP BY ALL);

SELECT concat_ws(',', 'alerts', customer, stamp(time), tokens_so_far)
FROM completions WHERE tokens_so_far >= 1000000 AND tokens_so_far - tokens < 1000000;

-- A reading counts in its own month, and in each later one that it lasts into.
WITH readings AS (
  SELECT customer, gb, time, lead(time, 1, TIMESTAMP '2026-04-01') OVER (PARTITION BY customer ORDER BY time, id) AS next
  FROM events WHERE type = 'storage'
), months AS (
  SELECT unnest(generate_series(TIMESTAMP '2026-01-01', TIMESTAMP '2026-03-01', INTERVAL 1 MONTH)) AS first,
    first + INTERVAL 1 MONTH AS last
), held AS (
  SELECT customer, first, max(gb) AS peak, date_diff('second', first, last) AS seconds,
    sum((gb * 10)::BIGINT * date_diff('second', greatest(time, first), least(next, last))) AS area
  FROM readings JOIN months ON time < last AND (time >= first OR next > first)
  GROUP BY customer, first, last HAVING max(gb) > 0 OR max(time) >= first
)
SELECT concat_ws(',', 'storage', customer, period(first), peak,
  (nearest(area * 100, seconds) * 0.001)::DECIMAL(18, 3), money(nearest(area * 25, seconds * 10)))
FROM held;
