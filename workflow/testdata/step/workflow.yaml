name: networks
collect: {from: flows.csv}
steps:
  - network: {bits: 24}
forward: {to: out}
