# Meters API events by customer and calendar month, and prices each month by the
# customer's plan once it has closed. Internal traffic goes to out/internal.
name: metering
partition:
  max_scale_factor: 4
collect:
  from: in/*.jsonl
  fields:
    time: timestamp
    customer: {from: subject, required: true}
    key: {from: data.api_key}
    tokens: {type: int, from: data.tokens}
    status: {type: int, from: data.status}
steps:
  - filter: status < 500   # our own failures are free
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
      late: emit
      values:
        requests: count()
        tokens: sum(tokens)
        keys: count_distinct(key)
  - lookup:
      file: plans.csv
      match: {customer: customer}
      fields:
        plan: string
        per_million: {type: decimal, required: true}
  - map:
      amount: round(tokens * per_million / 1000000, 2)
forward:
  to: out/months
  format: jsonl
audit:
  totals: [tokens]
