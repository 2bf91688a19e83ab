{{- if include "rollrank.makesToken" . }}
{{- $name := printf "%s-token" (include "rollrank.name" .) }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "rollrank.labels" . | nindent 4 }}
data:
  {{- /* An upgrade keeps the token that readers already have. */}}
  token: {{ lookup "v1" "Secret" .Release.Namespace $name | dig "data" "token" (randAlphaNum 40 | b64enc) }}
{{- end }}
