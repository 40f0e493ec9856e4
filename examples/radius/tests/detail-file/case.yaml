workflows: ../../detail.yaml
batches:
  - clock: 2026-03-02T00:30:00Z
    input: ../../radacct/192.0.2.1/detail-20260301
    flush: true
