# Totals for each subscriber and service, with every record counted once.
name: usage
partition:
  max_scale_factor: 4
collect:
  from: in/*.csv
  fields:
    ts: timestamp
    duration_s: int
    bytes: int
    charge: {type: decimal, required: true}   # a record with none is rejected, not free
steps:
  - dedup:
      fields: [record_id]
  - aggregate:
      by: [subscriber, service]
      values:
        records: count()
        seconds: sum(duration_s)
        bytes: sum(bytes)
        charge: sum(charge)
forward:
  to: out
  files: batch
