name: peaks
collect: {from: samples.csv, fields: {ts: timestamp, mbps: int}}
steps:
  - aggregate:
      by: port
      time_field: ts
      window: 1mo
      values: {billed: median(mbps)}
forward: {to: out, columns: [port, billed]}
