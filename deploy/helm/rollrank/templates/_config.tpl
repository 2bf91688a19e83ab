{{/* Not empty when the chart provides the read API's token. */}}
{{- define "rollrank.makesToken" -}}
{{- $http := .Values.config.http | default dict }}
{{- if not (or $http.token $http.token_file .Values.allowAnonymousReads) }}true{{ end }}
{{- end }}

{{- define "rollrank.config" -}}
{{- if not .Values.config }}
{{- fail "config is empty: put the content of your config.yaml under it, as deploy/helm/example-values.yaml does" }}
{{- end }}
{{- $servers := pick .Values.config "kafka" "redis" "schema_registry" "http" | toJson }}
{{- if regexMatch `(password|token)":("[^$"]|\d)|://[^"/@]*:[^$"@][^"@]*@|password=[^$]` $servers }}
{{- fail "config holds a password or token, and goes into a ConfigMap: use its _file key with /secrets/NAME/KEY, or ${NAME} with env" }}
{{- end }}
{{- $http := .Values.config.http | default dict | deepCopy }}
{{- $_ := set $http "listen" ":8080" }}
{{- if include "rollrank.makesToken" . }}
{{- $_ := unset $http "token" }}
{{- $_ := set $http "token_file" (printf "/secrets/%s-token/token" (include "rollrank.name" .)) }}
{{- end }}
{{- set (deepCopy .Values.config) "http" $http | toYaml }}
{{- end }}

{{/* The sources of a projected volume with just the keys that the configuration names. */}}
{{- define "rollrank.secretSources" -}}
{{- range regexFindAll `"/secrets/[a-z0-9.-]+/[\w.-]+"` (include "rollrank.config" . | fromYaml | toJson) -1 | uniq }}
{{- $path := trimAll `"` . | trimPrefix "/secrets/" }}
- secret:
    name: {{ dir $path | quote }}
    items:
      - key: {{ base $path | quote }}
        path: {{ quote $path }}
{{- end }}
{{- end }}
