# A price plan for an API, billed by calendar month from one stream of CloudEvents.
# Each branch makes one kind of invoice line, and the last one makes alerts.
#
# A month closes a day after its end, by the times in the events. To see the figures
# so far, run `weir preview`; to close a month now, `weir close --through 2026-03-01`.
name: metering
partition:
  max_scale_factor: 4
collect:
  from: in/*.jsonl
  fields:
    id: {required: true}
    source: {required: true}
    type: {required: true}
    time: timestamp
    customer: {from: subject, required: true}
    user: {from: data.user}
    model: {from: data.model}
    tokens: {type: int, from: data.tokens}
    gb: {type: decimal, from: data.gb}
steps:
  - validate:
      - condition: type == "completion" or type == "storage"
        reason: no branch bills this type of event
      - condition: (tokens ?? gb ?? -1) >= 0
        reason: the event has no tokens or gb, or they are below 0
  - dedup:
      fields: [source, id]
      keep: 35d
  - lookup:   # the plan that the customer had at the time
      file: customers.csv
      match: {customer: customer}
      range: {value: time, from: since}
      fields: {plan: string}
  - branches:
      tokens:   # each at the price of its day
        when: type == "completion"
        steps:
          - lookup:
              file: prices.csv
              match: {model: model}
              range: {value: time, from: valid_from, to: valid_to}
              fields: {per_million: decimal}
          - aggregate:
              by: [customer, model]
              time_field: time
              window: 1mo
              close: {grace: 1d}
              values:
                tokens: sum(tokens)
                amount: sum(tokens * per_million / 1000000)
          - map: {amount: 'round(amount, 2)'}
        forward: {to: out/tokens, files: batch}

      requests:   # the month's first are free; a new plan goes on from the count so far
        when: type == "completion"
        steps:
          - balance: {by: [customer], time_field: time, window: 1mo, amount: 1}
          - tiers: {quantity: 1, start: before, as: amount, file: tiers.csv, match: {plan: plan}}
          - aggregate:
              by: [customer, plan]
              time_field: time
              window: 1mo
              close: {grace: 1d}
              values:
                requests: count()
                amount: sum(amount)
          - map: {amount: 'round(amount, 2)'}
        forward: {to: out/requests, files: batch}

      users:
        when: type == "completion"
        steps:
          - aggregate:
              by: [customer]
              time_field: time
              window: 1mo
              close: {grace: 1d}
              values: {users: count_distinct(user)}
          - tiers:
              quantity: users
              as: amount
              prices: [{up_to: 1, price: 0.00}, {up_to: 10, price: 8.00}, {price: 5.00}]
        forward: {to: out/users, files: batch}

      storage:   # an event gives the level, which holds until the next
        when: type == "storage"
        steps:
          - aggregate:
              by: [customer]
              time_field: time
              window: 1mo
              close: {grace: 1d}
              values:
                peak_gb: max(gb)
                mean_gb: time_weighted(gb)
          - map:
              amount: round(mean_gb * 0.25, 2)
              mean_gb: round(mean_gb, 3)
        forward: {to: out/storage, files: batch}

      alerts:   # one row as a customer passes a million tokens in a month
        when: type == "completion"
        steps:
          - balance: {by: [customer], time_field: time, window: 1mo, amount: tokens}
          - filter: before < 1000000 and after >= 1000000
        forward: {to: out/alerts, files: batch, columns: [customer, time, after]}
audit:
  totals: [tokens]
