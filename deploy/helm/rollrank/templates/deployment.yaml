{{- $secretSources := include "rollrank.secretSources" . | trim }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "rollrank.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.keda.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  # A configuration that rollrank refuses then takes no working pod away.
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      {{- include "rollrank.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "rollrank.labels" . | nindent 8 }}
        {{- include "rollrank.moreLabels" .Values.podLabels | nindent 8 }}
      annotations:
        checksum/config: {{ list (include "rollrank.config" .) .Values.files | toJson | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "nodeSelector" "tolerations" "affinity" "priorityClassName" "serviceAccountName" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "rollrank.selector" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      containers:
        - name: rollrank
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, --config, /etc/rollrank/config.yaml]
          env:
            {{- with dig "limits" "memory" "" (.Values.resources | default dict) }}
            - name: GOMEMLIMIT
              value: {{ include "rollrank.goMemoryLimit" . }}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.envFrom }}
          envFrom:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 3
          {{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
          # The Service goes on sending reads for a moment after a pod is deleted.
          lifecycle:
            preStop:
              sleep:
                seconds: 5
          {{- end }}
          # Shows the reason for a refused configuration in `kubectl describe pod`.
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/rollrank
              readOnly: true
            - name: tmp
              mountPath: /tmp
            {{- if $secretSources }}
            - name: secrets
              mountPath: /secrets
              readOnly: true
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "rollrank.name" . }}
        # The service writes no files, but `rollrank export` sorts a large board here.
        - name: tmp
          emptyDir: {}
        {{- with $secretSources }}
        - name: secrets
          projected:
            sources:
              {{- . | nindent 14 }}
        {{- end }}
