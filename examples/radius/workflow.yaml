# Joins RADIUS accounting records into sessions, which go to out/sessions, and adds
# those up by user and by the day that they ended on, in out/days.
name: radius
partition:
  max_scale_factor: 4
collect:
  from: in/*.csv
  fields:
    status: {from: Acct-Status-Type}
    session: {from: Acct-Session-Id, required: true}
    user: {from: User-Name}
    ts: {type: timestamp, from: Event-Timestamp, layout: unix}
    seconds: {type: int, from: Acct-Session-Time}
    octets: {type: int, from: Acct-Output-Octets}
    gigawords: {type: int, from: Acct-Output-Gigawords}
steps:
  - dedup:
      fields: [session, status, ts]
  - map:
      downloaded: octets + (gigawords ?? 0) * 4294967296   # the counter wraps at 2³²
  - aggregate:
      by: [session]
      time_field: ts
      close:
        when: status == "Stop"
        idle: 1h
        timeout: 6h
      values:
        user: first(user)
        ended: max(ts)
        seconds: last(seconds)
        downloaded: last(downloaded)
        closed_by: close_reason()
  - route:
      copy: true
      to: out/sessions
  - aggregate:
      by: [user]
      time_field: ended
      window: {size: 1d, zone: Europe/Berlin}
      close:
        grace: 1h   # for the sessions that close as idle after midnight
      values:
        sessions: count()
        seconds: sum(seconds)
        downloaded: sum(downloaded)
forward:
  to: out/days
