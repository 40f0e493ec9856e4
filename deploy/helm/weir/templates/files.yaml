{{- if not (or .Values.workflows .Values.queues) }}
{{- fail "give a workflow or a queue file, as in --set-file workflows.usage=usage.yaml" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-files
  labels: {{- include "weir.labels" . | nindent 4 }}
data:
  {{- range $name, $text := .Values.workflows }}
  {{- if not (regexMatch (printf `(?m)^\x{FEFF}?name: *["']?%s["']?\s*(#.*)?$` (regexQuoteMeta $name)) $text) }}
  {{- fail (printf "workflows.%s must be a workflow whose name is %s" $name $name) }}
  {{- end }}
  {{ printf "%s.yaml" $name | quote }}: {{ toJson $text }}
  {{- end }}
  {{- range $name, $text := .Values.queues }}
  {{ printf "%s.queues.yaml" $name | quote }}: {{ toJson $text }}
  {{- end }}
  {{- range $name, $text := .Values.files }}
  {{ $name | quote }}: {{ toJson $text }}
  {{- end }}
