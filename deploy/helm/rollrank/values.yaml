# The content of config.yaml, and the only value that has no default. The chart
# sets http.listen. A path /secrets/NAME/KEY anywhere in it mounts that key of
# the existing Secret NAME.
config: {}

# Files to put beside config.yaml, by name, such as a list of banned members.
files: {}

# Unless config.http has a token, the chart makes one and keeps it in a Secret.
# With this set it makes none, and whoever reaches the Service reads the boards.
allowAnonymousReads: false

image:
  repository: rollrank
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Ignored when KEDA scales the Deployment.
replicas: 2

# GOMEMLIMIT is set to 80% of the memory limit, which must be in Mi or Gi.
resources:
  requests:
    cpu: 250m
    memory: 640Mi
  limits:
    memory: 640Mi

# Covers 5 s for the Service to stop sending reads, a drain of up to 20 s, and
# the last commit.
terminationGracePeriodSeconds: 40

# For ${NAME} in config.
env: []
envFrom: []

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
serviceAccountName: ""
# Empty spreads the pods over zones and nodes where it can.
topologySpreadConstraints: []

# On OpenShift, which assigns the IDs itself, set the first three to null.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault

service:
  port: 8080

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

networkPolicy:
  enabled: false
  # The peers that may reach the HTTP port: your readers and Prometheus. The
  # default is every pod of this namespace.
  from:
    - podSelector: {}
  # Empty leaves egress open. Rules must allow DNS, Kafka, Redis and any Schema Registry.
  egress: []

# These two need the Prometheus Operator. Give them the labels that your
# Prometheus selects by.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # Where your copy of the runbook is.
  runbookURL: docs/runbook.md
  # By alert name: `disabled: true`, or new values of expr, for, labels and annotations.
  overrides: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# Scales on the group's lag, with the brokers and credentials of config.kafka.
keda:
  enabled: false
  # At least 1: windows are built and old periods removed even with no traffic.
  minReplicas: 2
  maxReplicas: 6
  # Records of lag for each replica.
  lagThreshold: 100000
