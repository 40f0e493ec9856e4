# The second day repeats a record of the first, which is not counted again.
batches:
  - clock: 2026-03-02T01:00:00Z
    input: ../../in/usage-2026-03-01.csv
  - clock: 2026-03-03T01:00:00Z
    input: ../../in/usage-2026-03-02.csv
