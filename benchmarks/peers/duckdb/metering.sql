-- The prices and tiers are written in, which spares two joins. Money is in whole small units until the last step.
-- An id is also the event's place in the input, which decides between equal times.
SET preserve_insertion_order = false;
CREATE MACRO stamp(t) AS strftime(t, '%Y-%m-%dT%H:%M:%SZ');
CREATE MACRO nearest(n, d) AS (2 * n::BIGINT + d) // (2 * d);

CREATE TABLE events AS
SELECT DISTINCT ON (source, id) id::BIGINT AS id, type = 'completion' AS completion, time,
  date_trunc('month', time)::TIMESTAMP AS month, subject AS customer, data.*
FROM read_json('{{.Files}}', format = 'newline_delimited', columns = {
  id: 'VARCHAR', source: 'VARCHAR', type: 'VARCHAR', time: 'TIMESTAMP', subject: 'VARCHAR',
  data: 'STRUCT("user" VARCHAR, model VARCHAR, tokens BIGINT, gb DECIMAL(9,1))'})
WHERE type IN ('completion', 'storage') AND coalesce(data.tokens, data.gb, -1) >= 0;

CREATE TABLE plans AS
SELECT *, lead(since, 1, TIMESTAMP 'infinity') OVER (PARTITION BY customer ORDER BY since) AS until
FROM read_csv('customers.csv', header = true, auto_detect = false,
  columns = {customer: 'VARCHAR', since: 'TIMESTAMP', plan: 'VARCHAR'});

CREATE TABLE balances AS
SELECT customer, month, time, tokens, row_number() OVER so_far AS nth, (sum(tokens) OVER so_far)::BIGINT AS after
FROM events WHERE completion
WINDOW so_far AS (PARTITION BY customer, month ORDER BY time, id ROWS UNBOUNDED PRECEDING);

COPY (
  SELECT customer, model, stamp(month), stamp(month + INTERVAL 1 MONTH), sum(tokens), nearest(sum(tokens *
    CASE WHEN model = 'small' THEN 200 WHEN time < '2026-01-15' THEN 1500 ELSE 1200 END), 1000000) * 0.01
  FROM events WHERE completion GROUP BY customer, model, month
) TO 'out/tokens/0.csv';

COPY (
  SELECT b.customer, plan, stamp(month), stamp(month + INTERVAL 1 MONTH), count(*), sum(CASE
    WHEN plan = 'starter' THEN if(nth = 1, 0, 50) WHEN nth <= 2 THEN 0 WHEN nth = 3 THEN 30 ELSE 10 END)::BIGINT * 0.01
  FROM balances b JOIN plans p ON b.customer = p.customer AND time >= since AND time < until
  GROUP BY b.customer, plan, month
) TO 'out/requests/0.csv';

COPY (
  SELECT customer, stamp(month), stamp(month + INTERVAL 1 MONTH), count(DISTINCT "user") AS users,
    ((least(users, 10) - 1) * 800 + greatest(users - 10, 0) * 500) * 0.01
  FROM events WHERE completion GROUP BY customer, month
) TO 'out/users/0.csv';

COPY (
  SELECT customer, stamp(time), after FROM balances WHERE after >= 1000000 AND after - tokens < 1000000
) TO 'out/alerts/0.csv';

-- A reading counts in its own month, and in each later one that it lasts into.
COPY (
  WITH readings AS (
    SELECT customer, gb, time,
      lead(time, 1, TIMESTAMP '2026-04-01') OVER (PARTITION BY customer ORDER BY time, id) AS next
    FROM events WHERE NOT completion
  ), months AS (
    SELECT unnest(generate_series(TIMESTAMP '2026-01-01', TIMESTAMP '2026-03-01', INTERVAL 1 MONTH)) AS first,
      first + INTERVAL 1 MONTH AS last
  ), held AS (
    SELECT customer, first, last, max(gb) AS peak, date_diff('second', first, last) AS seconds,
      sum((gb * 10)::BIGINT * date_diff('second', greatest(time, first), least(next, last))) AS area
    FROM readings JOIN months ON time < last AND (time >= first OR next > first)
    GROUP BY customer, first, last HAVING max(gb) > 0 OR max(time) >= first
  )
  SELECT customer, stamp(first), stamp(last), peak,
    nearest(area * 100, seconds) * 0.001, nearest(area * 25, seconds * 10) * 0.01
  FROM held
) TO 'out/storage/0.csv'
