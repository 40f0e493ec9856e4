# The same as workflow.yaml, from FreeRADIUS's detail files. Set the zone to the server's.
name: radius-detail
partition:
  max_scale_factor: 4
collect:
  from: radacct/*/detail-*
  format: radius
  fields:
    status: {from: Acct-Status-Type}
    address: {from: NAS-IP-Address, optional: true}   # a device sends one of these two, or both
    device: {from: NAS-Identifier, optional: true}
    session: {from: Acct-Session-Id, required: true}
    user: {from: User-Name}
    ts: {type: timestamp, from: Event-Timestamp, layout: "%b %e %Y %H:%M:%S %Z", zone: Europe/Berlin}
    elapsed: {type: int, from: Acct-Session-Time}
    in_low: {type: int, from: Acct-Input-Octets, optional: true}
    in_high: {type: int, from: Acct-Input-Gigawords, optional: true}
    out_low: {type: int, from: Acct-Output-Octets}
    out_high: {type: int, from: Acct-Output-Gigawords, optional: true}
steps:
  - filter: status not in ["Accounting-On", "Accounting-Off"]
  - dedup:
      fields: [address, device, session, status, ts]
  # A Start has no counters. Its 0 shows that a session is new, even if the Stop of the
  # last one with its id was lost. Gigawords count how often Octets have wrapped.
  - map:
      lasted: 'status == "Start" ? 0 : elapsed'
      sent: 'status == "Start" ? 0 : in_low + (in_high ?? 0) * 4294967296'
      received: 'status == "Start" ? 0 : out_low + (out_high ?? 0) * 4294967296'
  - aggregate:
      by: [address, device, session]   # an id is unique only on its device
      time_field: ts
      close:
        when: status == "Stop"
        idle: 1h
        timeout: 6h
      values:
        user: first(user)
        ended: max(ts)
        # Counters are cumulative. With delta, the rows of a session that is cut add up.
        seconds: delta(lasted)
        uploaded: delta(sent, 4294967296)   # it wraps there on a device that sends no Gigawords
        downloaded: delta(received, 4294967296)
        closed_by: close_reason()
  - route:
      copy: true
      to: out/detail/sessions
      files: batch
  - aggregate:
      by: [user]
      time_field: ended
      window: {size: 1d, zone: Europe/Berlin}
      close:
        grace: 1h   # for the sessions that close as idle after midnight
      values:
        seconds: sum(seconds)
        uploaded: sum(uploaded)
        downloaded: sum(downloaded)
forward:
  to: out/detail/days
  files: batch
