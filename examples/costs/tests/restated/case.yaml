batches:
  - clock: 2026-04-02T06:00:00Z
    input: [../../in/costs-2026-03-v1.csv, ../../in/costs-2026-04-v1.csv]
  - clock: 2026-04-05T06:00:00Z
    input: ../../later/costs-2026-03-v2.csv
