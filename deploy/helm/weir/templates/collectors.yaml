{{- range $name := keys .Values.workflows | sortAlpha }}
{{- $file := printf "/etc/weir/%s.yaml" $name }}
{{- $pod := dict "root" $ "role" "collector" "workflow" $name "values" $.Values.collector }}
{{- /* Kubernetes' names are stricter than a workflow's, and a CronJob's is short. */}}
{{- $object := printf "%s-%s" (printf "%s-%s" $.Release.Name $name | lower | replace "_" "-" | trunc 45 | trimAll "-") (sha256sum $name | trunc 6) }}
---
{{- if $.Values.collector.schedule }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $object }}
  labels: {{- include "weir.labels" $ | nindent 4 }}
spec:
  schedule: {{ $.Values.collector.schedule | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # Another try mends neither a mistake in the file (2) nor rejects (3).
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: {operator: In, values: [2, 3]}
      template:
        {{- include "weir.pod" (set $pod "args" (list $file "--json")) | nindent 8 }}
{{- else }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $object }}
  labels: {{- include "weir.labels" $ | nindent 4 }}
spec:
  replicas: {{ $.Values.collector.replicas }}
  selector:
    matchLabels:
      {{- include "weir.labels" $ | nindent 6 }}
      app.kubernetes.io/component: collector
      weir/workflow: {{ $name | quote }}
  template:
    {{- include "weir.pod" (set (set $pod "args" (list $file "--watch" "--json")) "lasting" true) | nindent 4 }}
{{- end }}
{{- end }}
