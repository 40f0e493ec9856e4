name: masked
collect: {from: calls.csv}
steps:
  - mask: {field: called}
forward: {to: out}
