# Every node reports the cluster's figures, so those take the max. A node's own are summed.
groups:
  - name: weir
    rules:
      - alert: WeirDown
        expr: absent(weir_max_scale_factor) and absent(weir_queue_jobs)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No node of Weir's is on its log. Look at their logs, and at Kafka.
      - alert: WeirPartitionsUnowned
        expr: sum by (namespace, workflow) (weir_partitions_owned) < max by (namespace, workflow) (weir_max_scale_factor)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Some partitions of {{ $labels.workflow }} have no worker, so no batch can finish. Run `weir status`.
      - alert: WeirStuck
        expr: >-
          max by (namespace, workflow) (weir_batches_unfinished) > 0
          and max by (namespace, workflow) (increase(weir_records_processed_total[15m])) == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.workflow }} has an unfinished batch, and takes no records. Run `weir doctor`."
      - alert: WeirFailing
        expr: max by (namespace, workflow, cause) (weir_stuck) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.workflow }} is stuck ({{ $labels.cause }}). `weir status` shows the error."
      - alert: WeirFallingBehind
        expr: >-
          max by (namespace, workflow) (weir_desired_workers) >= max by (namespace, workflow) (weir_max_scale_factor)
          and max by (namespace, workflow) (delta(weir_backlog_records[1h]) + delta(weir_unread_records[1h])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The backlog of {{ $labels.workflow }} calls for all the workers that can help, and still grows. Add workers, or run `weir rescale`.
      - alert: WeirNoInput
        expr: time() - max by (namespace, workflow) (weir_last_batch_timestamp_seconds) > 26 * 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workflow }} has begun no batch for over a day. Check its source and its collector."
      - alert: WeirFilesRejected
        expr: max by (namespace, workflow) (weir_files_rejected) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workflow }} cannot read {{ $value }} files, so they are not billed. Run `weir rejects list`."
      - alert: WeirRejectsOpen
        expr: max by (namespace, workflow) (weir_rejects_open) > 0
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workflow }} has {{ $value }} rejects to replay or write off."
      - alert: WeirJobsBroken
        expr: sum by (namespace, queue) (weir_queue_jobs{state="broken"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.queue }} has {{ $value }} broken jobs. Run `weir queue list --state broken`."
      - alert: WeirSpooling
        expr: weir_spool_bytes > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} holds jobs that have not reached Kafka. Keep its data folder."
