{{- if .Values.prometheusRule.enabled }}
{{- /* A ServiceMonitor names the job after the Service. */}}
{{- $release := printf "job=%q, namespace=%q" (include "rollrank.name" .) .Release.Namespace }}
{{- $file := .Files.Get "files/alerts.yaml" | replace `job="rollrank"` $release | replace "docs/runbook.md" .Values.prometheusRule.runbookURL }}
{{- $group := first (fromYaml $file).groups }}
{{- $rules := dict }}
{{- range $group.rules }}
{{- $_ := set $rules .alert . }}
{{- end }}
{{- range $alert, $override := .Values.prometheusRule.overrides }}
{{- $rule := get $rules $alert | default nil | required (printf "prometheusRule.overrides: there is no alert %s" $alert) }}
{{- $_ := mergeOverwrite $rule $override }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "rollrank.metadata" . | nindent 2 }}
    {{- include "rollrank.moreLabels" .Values.prometheusRule.labels | nindent 4 }}
spec:
  groups:
    - name: {{ $group.name }}
      rules:
        {{- range $group.rules }}
        {{- if not .disabled }}
        {{- omit . "disabled" | list | toYaml | nindent 8 }}
        {{- end }}
        {{- end }}
{{- end }}
