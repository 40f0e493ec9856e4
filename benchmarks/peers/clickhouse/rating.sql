-- A dictionary is asked for each length of prefix in turn. A key is a 1 and then the prefix, so that it has its length.
-- The price is in ten-thousandths.
SET output_format_decimal_trailing_zeros = 1;
CREATE TABLE rate_rows ENGINE = Memory AS
SELECT toUInt64(concat('1', prefix)) AS key, destination, toInt64(per_minute * 10000) AS price, increment
FROM file('rates.csv', CSVWithNames, 'prefix String, destination String, per_minute Decimal(9,4), increment Int64');

CREATE DICTIONARY rates (key UInt64, destination String, price Int64, increment Int64)
PRIMARY KEY key SOURCE(CLICKHOUSE(TABLE rate_rows)) LAYOUT(HASHED()) LIFETIME(0);

INSERT INTO FUNCTION file('out/0.csv', CSVWithNames)
WITH calls AS (
  SELECT any(caller) AS caller, any(called) AS called, any(seconds) AS seconds
  FROM file('{{.Files}}', CSVWithNames, 'call_id String, caller String, called String, seconds Int64, result String')
  WHERE result = 'ANSWERED' GROUP BY call_id
),
10000000 + toUInt64(substring(called, 2, 7)) AS digits,
multiIf(
  dictHas(rates, digits), digits,
  dictHas(rates, intDiv(digits, 10)), intDiv(digits, 10),
  dictHas(rates, intDiv(digits, 100)), intDiv(digits, 100),
  dictHas(rates, intDiv(digits, 1000)), intDiv(digits, 1000),
  dictHas(rates, intDiv(digits, 10000)), intDiv(digits, 10000),
  dictHas(rates, intDiv(digits, 100000)), intDiv(digits, 100000),
  intDiv(digits, 1000000)) AS longest,
dictGet(rates, ('destination', 'price', 'increment'), longest) AS rate,
intDiv(seconds + rate.3 - 1, rate.3) * rate.3 AS billed
SELECT caller, rate.1 AS destination, count(), sum(billed),
  toDecimal64(sum(intDiv(billed * rate.2 + 30, 60)), 4) / 10000
FROM calls WHERE seconds BETWEEN 0 AND 86400 AND startsWith(called, '+')
GROUP BY caller, destination
