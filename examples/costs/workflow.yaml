# Cloud costs for each account, from an export in the FOCUS format. The provider sends a
# month again whenever its figures change. Copy later/ into in/ to see March restated.
name: costs
partition:
  max_scale_factor: 2
collect:
  from: in/*.csv
  replaces: 'costs-(\d{4}-\d\d)-v(?P<version>\d+)'   # a month's new version takes the place of the last
  fields:
    period: {type: timestamp, from: BillingPeriodStart}
    account: {from: SubAccountName}
    service: {from: ServiceCategory}
    cost: {type: decimal, from: BilledCost, required: true}
steps:
  - aggregate:
      by: [period, account, service]
      values:
        lines: count()
        cost: sum(cost)
forward:
  to: out
  files: batch
audit:
  totals: [cost]
