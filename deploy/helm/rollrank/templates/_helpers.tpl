{{- define "rollrank.name" -}}
{{- ternary .Release.Name (printf "%s-rollrank" .Release.Name) (contains "rollrank" .Release.Name) }}
{{- end }}

{{- define "rollrank.selector" -}}
app.kubernetes.io/name: rollrank
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "rollrank.labels" -}}
{{ include "rollrank.selector" . }}
app.kubernetes.io/version: {{ quote .Chart.AppVersion }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "rollrank.moreLabels" -}}
{{- with . }}{{ toYaml . }}{{ end }}
{{- end }}

{{/* Ends with the labels, so that a resource can add to them. */}}
{{- define "rollrank.metadata" -}}
name: {{ include "rollrank.name" . }}
namespace: {{ quote .Release.Namespace }}
labels:
  {{- include "rollrank.labels" . | nindent 2 }}
{{- end }}

{{/* The rest of the limit is for memory that Go's collector does not count. */}}
{{- define "rollrank.goMemoryLimit" -}}
{{- $mebibytes := mul (regexFind "^[0-9]+" .) (ternary 1024 1 (hasSuffix "Gi" .)) }}
{{- div (mul $mebibytes 80) 100 }}MiB
{{- end }}
