{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "rollrank.name" . }}-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "rollrank.labels" . | nindent 4 }}
    {{- include "rollrank.moreLabels" .Values.dashboard.labels | nindent 4 }}
data:
  rollrank.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
