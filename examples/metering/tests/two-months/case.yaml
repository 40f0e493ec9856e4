# January has a price change on the 15th, a customer who changes plan on the 20th, and an alert.
# February has no storage event, so the level that January left is billed for all of it.
batches:
  - clock: 2026-01-26T00:00:00Z
    input: ../../in/events-01.jsonl
  - clock: 2026-02-04T00:00:00Z
    input: ../../in/events-02.jsonl
  - clock: 2026-03-01T06:00:00Z
    close: 2026-03-01
