# Reads TAP3 roaming files. Every call event goes to out/events, with its time in UTC
# and its charge. A file's totals go to out/totals if they equal those that it states.
# If not, they go to out/rejects, and the run ends with status 3.
name: tap3
partition:
  max_scale_factor: 4
collect:
  from: in
  format: ber
  records: a1/a3/*                 # TransferBatch, CallEventDetailList
  no_records: accept               # a notification has no events
  tags:
    sender: {path: /a1/a4/a196, as: text}
    recipient: {path: /a1/a4/a182, as: text}
    sequence: {path: /a1/a4/a109, as: text}
    places: {path: /a1/a5/a244, as: integer}           # TapDecimalPlaces
    stated_units: {path: /a1/a15/a415, as: integer}    # TotalCharge
    stated_events: {path: /a1/a15/a43, as: integer}    # CallEventDetailsCount

    kind: {path: ., as: tag}
    imsi: {path: "**/a129", as: bcd, repeated: first}

    # An event's first time stamp is local, with a code for its offset from UTC.
    local_time: {path: "**/a16", as: text, repeated: first}
    offset_code: {path: "**/a232", as: integer, repeated: first}
    offset: {path: /a1/a6/a234/a233/a231, as: text, where: {tag: a232, as: integer, column: offset_code}}

    # Each charged item has a total, of ChargeType 00, and may list its parts beside that.
    total: {path: "**/a63/a62", as: integer, repeated: sum, where: {tag: a71, as: text, is: "00"}}
    any_charge: {path: "**/a63/a62", as: integer, repeated: first}
    camel_fee: {path: "**/a422", as: integer, repeated: sum}
    refund: {path: "**/a344", as: integer, repeated: first}
  fields:
    places: {type: int, required: true}
    stated_units: {type: int, optional: true}
    stated_events: {type: int, optional: true}
    total: {type: int, optional: true}
    any_charge: {type: int, optional: true}
    camel_fee: {type: int, optional: true}
    refund: {type: int, optional: true}
steps:
  - map:
      event: line_number()
  - dedup:
      fields: [sender, recipient, sequence, event]
  - validate:
      - condition: total != null or any_charge == null
        reason: the event has parts of a charge, and no total of type 00
      - condition: refund == null
        reason: the event is a refund, which this workflow does not settle
  - map:
      start: timestamp(local_time + offset, "%Y%m%d%H%M%S%z")
      unit: decimal(10) ** -places
      charge: ((total ?? 0) + (camel_fee ?? 0)) * unit
      stated_charge: stated_units * unit
  - route:
      copy: true
      to: out/events
      files: batch
      columns: [sender, sequence, event, kind, imsi, start, charge]
  - aggregate:
      by: [sender, recipient, sequence]
      values:
        events: count()
        charge: sum(charge)
        stated_events: max(stated_events)
        stated_charge: max(stated_charge)
  - validate:
      condition: events == (stated_events ?? -1) and charge == (stated_charge ?? -1)
      reason: the events do not add up to the file's AuditControlInfo
forward:
  to: out/totals
  files: batch
rejects:
  forward: {to: out/rejects, files: batch}
