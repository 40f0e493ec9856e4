# Rates call records by the longest prefix of the called number. Every rated call
# goes to out/calls, and each caller's totals by destination to out/totals.
name: calls
partition:
  max_scale_factor: 4
collect:
  from: in/*.csv
  sequence: 'switch1-(\d+)'
  max_bad_rows: 5%
  fields:
    answered: timestamp
    seconds: int
    caller: {required: true}
    result: {required: true}   # or the filter would drop a call that has none
steps:
  - filter: result == "ANSWERED"
  - dedup:
      fields: [call_id]
  - validate:
      - condition: seconds >= 0 and seconds <= 86400
        reason: the duration is not that of a call
      - condition: called startsWith "+"   # or 112 would be rated as North America
        reason: the called number is not in international form
  - lookup:
      file: rates.csv
      prefix: {prefix: 'trim_prefix(called, "+")'}
      fields:
        destination: string
        per_minute: decimal
        increment: int
  - map:
      billed_seconds: ceil(seconds / increment) * increment
      charge: round(billed_seconds * per_minute / 60, 4)
  - route:
      copy: true
      to: out/calls
      files: batch
      columns: [call_id, caller, called, answered, destination, billed_seconds, charge]
  - aggregate:
      by: [caller, destination]
      values:
        calls: count()
        billed_seconds: sum(billed_seconds)
        charge: sum(charge)
forward:
  to: out/totals
  files: batch
audit:
  totals: [charge]
