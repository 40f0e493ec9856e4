batches:
  - clock: 2026-03-03T01:00:00Z
    input: [../../in/switch1-0001.csv, ../../in/switch1-0002.csv]
