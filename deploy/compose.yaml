# A whole stack to try rollrank on one machine. Nothing in it has a password, so
# every port is published on loopback only.
name: rollrank

x-rollrank: &rollrank
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  volumes:
    - ./compose/rollrank.yaml:/etc/rollrank/config.yaml:ro
  depends_on:
    topic:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

services:
  rollrank:
    <<: *rollrank
    ports: ["127.0.0.1:8080:8080"]
    stop_grace_period: 30s

  gifts:
    <<: *rollrank
    command: [generate, --topic, gifts, --rate, "20"]

  kafka:
    image: &kafka-image apache/kafka:4.1.1
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_LISTENERS: STACK://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: STACK://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: STACK:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 10s
      timeout: 15s
      retries: 12

  topic:
    image: *kafka-image
    entrypoint: [/opt/kafka/bin/kafka-topics.sh]
    command: [--bootstrap-server, "kafka:19092", --create, --if-not-exists, --topic, gifts, --partitions, "6"]
    depends_on:
      kafka:
        condition: service_healthy

  redis:
    image: redis:8.2-alpine
    command: [redis-server, --appendonly, "yes", --maxmemory, 2gb, --maxmemory-policy, noeviction]
    ports: ["127.0.0.1:6379:6379"]
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./compose/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./helm/rollrank/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro

  grafana:
    image: grafana/grafana:12.2.1
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/rollrank.json
    volumes:
      - ./compose/grafana-datasource.yaml:/etc/grafana/provisioning/datasources/rollrank.yaml:ro
      - ./compose/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/rollrank.yaml:ro
      - ./helm/rollrank/files/dashboard.json:/etc/dashboards/rollrank.json:ro
    depends_on: [prometheus]

volumes:
  kafka:
  redis:
