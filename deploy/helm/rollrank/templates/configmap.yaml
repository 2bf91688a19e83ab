apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "rollrank.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- include "rollrank.config" . | nindent 4 }}
  {{- with .Values.files }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
