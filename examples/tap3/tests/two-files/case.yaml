batches:
  - clock: 2026-07-03T00:00:00Z
    input: [../../in/CDAAA01BBB0200001, ../../in/CDAAA01BBB0200002]
