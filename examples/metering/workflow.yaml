# Meters API events by customer and calendar month, and prices each month by the
# customer's plan once it has closed. Internal traffic goes to out/internal.
#
# An event that comes over a day after its month's end is rejected as late. If you
# replay it, it makes a further row, which is rounded and counts its keys by itself.
name: metering
partition:
  max_scale_factor: 4
collect:
  from: in/*.jsonl
  fields:
    id: {required: true}
    source: {required: true}
    time: timestamp
    customer: {from: subject, required: true}
    key: {from: data.api_key}
    tokens: {type: int, from: data.tokens, required: true}
    status: {type: int, from: data.status}
steps:
  - filter: status < 500   # our own failures are free, and their retries are no duplicates
  - dedup:
      fields: [source, id]
      keep: 35d
  - route:
      when: customer startsWith "internal-"
      to: out/internal
      columns: [time, customer, tokens]
  - aggregate:
      by: [customer]
      time_field: time
      window: {size: 1mo, zone: America/New_York}
      close:
        grace: 1d
      values:
        requests: count()
        tokens: sum(tokens)
        keys: count_distinct(key)
  - lookup:
      file: plans.csv
      match: {customer: customer}
      fields:
        plan: string
        per_million: decimal
  - map:
      amount: round(tokens * per_million / 1000000, 2)
forward:
  to: out/months
  format: jsonl
audit:
  totals: [tokens]
