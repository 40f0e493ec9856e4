batches:
  - clock: 2026-04-01T00:00:00Z
    input: [../../in/CDAAA01BBB0200001, ../../in/CDAAA01BBB0200002]
