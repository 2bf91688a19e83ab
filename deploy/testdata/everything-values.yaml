# Every option on, over helm/example-values.yaml, with Strimzi's Secrets.
config:
  kafka:
    tls:
      ca_file: /secrets/main-cluster-ca-cert/ca.crt
      cert_file: /secrets/gift-reader/user.crt
      key_file: /secrets/gift-reader/user.key
    sasl:
      mechanism: SCRAM-SHA-512
      username: gift-reader
      password_file: /secrets/gift-reader/password
  redis:
    password: ${REDIS_PASSWORD}
env:
  - name: REDIS_PASSWORD
    valueFrom:
      secretKeyRef: {name: redis, key: password}
envFrom:
  - configMapRef: {name: settings}
files:
  banned.txt: "1001\n"
image:
  pullSecrets: [{name: registry}]
resources:
  limits:
    memory: 2Gi
podAnnotations: {owner: games}
podLabels: {team: games}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: spot, operator: Exists}]
networkPolicy:
  enabled: true
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 9093}, {port: 6379}]
serviceMonitor:
  enabled: true
  labels: {release: monitoring}
prometheusRule:
  enabled: true
  runbookURL: https://wiki.example.com/rollrank
  overrides:
    RollrankStandby: {disabled: true}
    RollrankDelayed: {for: 20m, labels: {team: games}}
dashboard:
  enabled: true
keda:
  enabled: true
  lagThreshold: 2000000
