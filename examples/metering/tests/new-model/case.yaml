# A model with no price is rejected by the tokens branch alone. Once it has one, a replay goes only there.
batches:
  - clock: 2026-01-10T00:00:00Z
    input: events.jsonl
  - references: {prices.csv: prices.csv}
    replay: true
    flush: true
