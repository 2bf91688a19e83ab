{{- if .Values.keda.enabled }}
{{- $name := include "rollrank.name" . }}
{{- $kafka := .Values.config.kafka }}
{{- $sasl := $kafka.sasl | default dict }}
{{- $tls := ternary $kafka.tls dict (kindIs "map" $kafka.tls) }}
{{- if or (contains "${" (list $kafka.brokers $kafka.group $sasl | toJson)) $tls.server_name }}
{{- fail "KEDA cannot use ${NAME} or tls.server_name from config.kafka: write brokers and group out, and use password_file" }}
{{- end }}
{{- if gt (int .Values.keda.minReplicas) (int .Values.keda.maxReplicas) }}
{{- fail "keda.minReplicas is above keda.maxReplicas" }}
{{- end }}
{{- $paths := dict "ca" $tls.ca_file "cert" $tls.cert_file "key" $tls.key_file "username" $sasl.username_file "password" $sasl.password_file }}
{{- with $sasl.username }}
{{- $_ := set $paths "username" (printf "/secrets/%s-keda/username" $name) }}
# KEDA takes a username only from a Secret, and Strimzi's has none.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-keda
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "rollrank.labels" $ | nindent 4 }}
data:
  username: {{ toString . | b64enc }}
---
{{- end }}
{{- $authenticates := values $paths | compact }}
{{- if $authenticates }}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  {{- include "rollrank.metadata" . | nindent 2 }}
spec:
  secretTargetRef:
    {{- range $parameter, $path := $paths }}
    {{- if $path }}
    {{- if not (hasPrefix "/secrets/" $path) }}
    {{- fail (printf "KEDA reads Kafka's %s from a Secret: give its path as /secrets/NAME/KEY" $parameter) }}
    {{- end }}
    - parameter: {{ $parameter }}
      name: {{ dir $path | base | quote }}
      key: {{ base $path | quote }}
    {{- end }}
    {{- end }}
---
{{- end }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "rollrank.metadata" . | nindent 2 }}
spec:
  scaleTargetRef:
    name: {{ $name }}
  minReplicaCount: {{ .Values.keda.minReplicas }}
  maxReplicaCount: {{ .Values.keda.maxReplicas }}
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: {{ join "," $kafka.brokers | nospace | quote }}
        consumerGroup: {{ quote $kafka.group }}
        lagThreshold: {{ int64 .Values.keda.lagThreshold | quote }}
        # More pods do not help a partition that is stopped or waits for Redis.
        excludePersistentLag: "true"
        # The oldest protocol that Kafka 4 accepts.
        version: 2.1.0
        {{- if or $kafka.tls (kindIs "map" $kafka.tls) }}
        tls: enable
        {{- end }}
        {{- with $sasl.mechanism }}
        sasl: {{ lower . | replace "scram-sha-" "scram_sha" | replace "plain" "plaintext" }}
        {{- end }}
      {{- if $authenticates }}
      authenticationRef:
        name: {{ $name }}
      {{- end }}
{{- end }}
