{{- if not (or .Values.workflows .Values.queues) }}
{{- fail "give a workflow or a queue file, as in --set-file workflows.usage=usage.yaml" }}
{{- end }}
{{- range list .Values.workflows .Values.queues .Values.files }}
{{- range $name, $text := . }}
{{- if regexMatch `\x{FFFD}` $text }}
{{- fail (printf "%s is not UTF-8, and Helm would change it; convert it, or put it under /shared" $name) }}
{{- end }}
{{- end }}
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
