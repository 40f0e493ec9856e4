# Sessions that are open at the end of the first batch go on in the second.
workflows: ../../workflow.yaml
batches:
  - clock: 2026-03-02T00:30:00Z
    input: [../../in/nas1-0301.csv, ../../in/nas2-0301.csv]
  - clock: 2026-03-03T00:30:00Z
    input: ../../in/nas1-0302.csv
    flush: true
