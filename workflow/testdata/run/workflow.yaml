name: usage
partition: {max_scale_factor: 2}
collect: {from: calls.csv, fields: {charge: decimal}}
steps:
  - dedup: {fields: id}
  - aggregate: {by: caller, values: {charge: sum(charge)}}
forward: {to: out}
audit: {totals: charge}
