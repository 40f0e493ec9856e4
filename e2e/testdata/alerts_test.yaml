# For promtool. Only the alerts that a case lists may fire in it.
rule_files: [../../deploy/helm/weir/files/alerts.yaml]
tests:
  - name: two workers keep up
    interval: 1m
    input_series:
      - {series: 'weir_max_scale_factor{workflow="w", instance="a"}', values: 4+0x60}
      - {series: 'weir_max_scale_factor{workflow="w", instance="b"}', values: 4+0x60}
      - {series: 'weir_partitions_owned{workflow="w", instance="a"}', values: 2+0x60}
      - {series: 'weir_partitions_owned{workflow="w", instance="b"}', values: 2+0x60}
      - {series: 'weir_batches_unfinished{workflow="w", instance="a"}', values: 1+0x60}
      - {series: 'weir_records_processed_total{workflow="w", instance="a"}', values: 0+100x60}
      - {series: 'weir_last_batch_timestamp_seconds{workflow="w", instance="a"}', values: 0+60x60}
      - {series: 'weir_rejects_open{workflow="w", instance="a"}', values: 1+0x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: []
  - name: nothing runs
    interval: 1m
    input_series:
      - {series: 'up', values: 0+0x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="WeirDown"}', value: 1}
  - name: all goes wrong
    interval: 1m
    input_series:
      - {series: 'weir_max_scale_factor{workflow="w", instance="a"}', values: 4+0x1700}
      - {series: 'weir_desired_workers{workflow="w", instance="a"}', values: 4+0x1700}
      - {series: 'weir_partitions_owned{workflow="w", instance="a"}', values: 2+0x1700}
      - {series: 'weir_batches_unfinished{workflow="w", instance="a"}', values: 1+0x1700}
      - {series: 'weir_records_processed_total{workflow="w", instance="a"}', values: 5+0x1700}
      - {series: 'weir_backlog_records{workflow="w", instance="a"}', values: 0+100x1700}
      - {series: 'weir_unread_records{workflow="w", instance="a"}', values: 0+0x1700}
      - {series: 'weir_last_batch_timestamp_seconds{workflow="w", instance="a"}', values: 0+0x1700}
      - {series: 'weir_files_rejected{workflow="w", instance="a"}', values: 1+0x1700}
      - {series: 'weir_rejects_open{workflow="w", instance="a"}', values: 1+0x1700}
      - {series: 'weir_queue_jobs{queue="q", state="broken"}', values: 1+0x1700}
      - {series: 'weir_spool_bytes', values: 9+0x1700}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 27h
        exp_samples:
          - {labels: '{alertname="WeirPartitionsUnowned"}', value: 1}
          - {labels: '{alertname="WeirStuck"}', value: 1}
          - {labels: '{alertname="WeirFallingBehind"}', value: 1}
          - {labels: '{alertname="WeirNoInput"}', value: 1}
          - {labels: '{alertname="WeirFilesRejected"}', value: 1}
          - {labels: '{alertname="WeirRejectsOpen"}', value: 1}
          - {labels: '{alertname="WeirJobsBroken"}', value: 1}
          - {labels: '{alertname="WeirSpooling"}', value: 1}
