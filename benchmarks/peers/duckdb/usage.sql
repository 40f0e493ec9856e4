{{define "columns" -}}
record_id: 'VARCHAR', subscriber: 'VARCHAR', session_id: 'VARCHAR', ts: 'TIMESTAMP', service: 'VARCHAR',
  duration_s: 'BIGINT', bytes: 'BIGINT', charge: 'DECIMAL(18,4)' {{range .Notes}}, {{.}}: 'VARCHAR'{{end}}
{{- end}}

{{define "rows" -}}
{{if eq .Format "parquet"}} read_parquet('{{.Files}}')
{{else if eq .Format "jsonl"}} read_json('{{.Files}}', format = 'newline_delimited',
  columns = { {{template "columns" .}} })
{{else}} read_csv('{{.Files}}', header = true, auto_detect = false, quote = '"', escape = '"',
  columns = { {{template "columns" .}} })
{{end}}
{{- end}}

{{define "totals" -}}
SELECT subscriber, service, count(*) AS records, sum(duration_s) AS seconds, sum(bytes) AS bytes, sum(charge) AS charge
FROM fresh GROUP BY subscriber, service
{{- end}}

-- Duplicates are exact copies here, so DuckDB is free to keep any one of them.
SET preserve_insertion_order = false;
{{if .KeepsIDs}}
-- The ids have no index, which a join would not use and every commit would have to write.
BEGIN;
CREATE TABLE IF NOT EXISTS seen (record_id VARCHAR);
CREATE TEMP TABLE fresh AS
  SELECT DISTINCT ON (record_id) record_id, subscriber, service, duration_s, bytes, charge
  FROM {{template "rows" .}} ANTI JOIN seen USING (record_id);
INSERT INTO seen SELECT record_id FROM fresh;
COPY ({{template "totals"}}) TO 'out/{{.Batch}}.csv';
COMMIT
{{else}}
COPY (
  WITH fresh AS (
    SELECT DISTINCT ON (record_id) subscriber, service, duration_s, bytes, charge FROM {{template "rows" .}}
  )
  {{template "totals"}}
) TO 'out/0.csv'
{{end}}
