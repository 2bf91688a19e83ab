# Run with: promtool test rules alerts_test.yaml
# Samples are a minute apart.
rule_files:
  - helm/rollrank/files/alerts.yaml

tests:
  - name: a record that waits raises one tier, then the other
    interval: 1m
    input_series:
      - series: rollrank_pending_age_seconds{job="rollrank", instance="a"}
        values: 0+60x20
    alert_rule_test:
      - {alertname: RollrankDelayed, eval_time: 5m, exp_alerts: []}
      - alertname: RollrankDelayed
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: rollrank, severity: warning}
            exp_annotations:
              summary: The boards are more than 30 seconds behind Kafka.
              runbook_url: docs/runbook.md#rollrankdelayed
      - {alertname: RollrankFarBehind, eval_time: 10m, exp_alerts: []}
      - alertname: RollrankFarBehind
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: rollrank, severity: critical}
            exp_annotations:
              summary: The boards are more than 5 minutes behind Kafka.
              runbook_url: docs/runbook.md#rollrankfarbehind

  - name: records that arrive under a minute late only warn
    interval: 1m
    input_series:
      - series: rollrank_pending_age_seconds{job="rollrank", instance="a"}
        values: 0x20
      - series: rollrank_delay_seconds_bucket{job="rollrank", instance="a", le="30"}
        values: 0x20
      - series: rollrank_delay_seconds_bucket{job="rollrank", instance="a", le="60"}
        values: 0+100x20
      - series: rollrank_delay_seconds_bucket{job="rollrank", instance="a", le="+Inf"}
        values: 0+100x20
    alert_rule_test:
      - alertname: RollrankDelayed
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: rollrank, severity: warning}
            exp_annotations:
              summary: The boards are more than 30 seconds behind Kafka.
              runbook_url: docs/runbook.md#rollrankdelayed
      - {alertname: RollrankFarBehind, eval_time: 20m, exp_alerts: []}

  - name: a backlog is seen even if every scrape falls between batches
    interval: 1m
    input_series:
      - series: rollrank_pending_age_seconds{job="rollrank", instance="a"}
        values: 0x20
      - series: rollrank_delay_seconds_bucket{job="rollrank", instance="a", le="300"}
        values: 0x20
      - series: rollrank_delay_seconds_bucket{job="rollrank", instance="a", le="600"}
        values: 0+100x20
      - series: rollrank_delay_seconds_bucket{job="rollrank", instance="a", le="+Inf"}
        values: 0+100x20
    alert_rule_test:
      - alertname: RollrankFarBehind
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: rollrank, severity: critical}
            exp_annotations:
              summary: The boards are more than 5 minutes behind Kafka.
              runbook_url: docs/runbook.md#rollrankfarbehind

  - name: a few old records are not a delay
    interval: 1m
    input_series:
      - series: rollrank_delay_seconds_bucket{job="rollrank", instance="a", le="1"}
        values: 0+98x20
      - series: rollrank_delay_seconds_bucket{job="rollrank", instance="a", le="600"}
        values: 0+100x20
      - series: rollrank_delay_seconds_bucket{job="rollrank", instance="a", le="+Inf"}
        values: 0+100x20
    alert_rule_test:
      - {alertname: RollrankDelayed, eval_time: 20m, exp_alerts: []}

  - name: only an instance that holds partitions can stall
    interval: 1m
    input_series:
      - series: rollrank_last_progress_timestamp_seconds{job="rollrank", instance="a"}
        values: 0x20
      - series: rollrank_assigned_partitions{job="rollrank", instance="a"}
        values: 3x20
      - series: rollrank_last_progress_timestamp_seconds{job="rollrank", instance="spare"}
        values: 0x20
      - series: rollrank_assigned_partitions{job="rollrank", instance="spare"}
        values: 0x20
      - series: rollrank_last_progress_timestamp_seconds{job="rollrank", instance="well"}
        values: 0+60x20
      - series: rollrank_assigned_partitions{job="rollrank", instance="well"}
        values: 3x20
    alert_rule_test:
      - {alertname: RollrankStalled, eval_time: 5m, exp_alerts: []}
      - alertname: RollrankStalled
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: rollrank, instance: a, severity: critical}
            exp_annotations:
              summary: a holds partitions but has made no progress for 5 minutes.
              runbook_url: docs/runbook.md#rollrankstalled
      - {alertname: RollrankNotConsuming, eval_time: 20m, exp_alerts: []}

  - name: every instance has lost its partitions
    interval: 1m
    input_series:
      - series: rollrank_assigned_partitions{job="rollrank", instance="a"}
        values: 3 0x20
    alert_rule_test:
      - {alertname: RollrankNotConsuming, eval_time: 5m, exp_alerts: []}
      - alertname: RollrankNotConsuming
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: rollrank, severity: critical}
            exp_annotations:
              summary: No instance holds a partition, or records wait and none is being counted.
              runbook_url: docs/runbook.md#rollranknotconsuming

  - name: a quiet topic is fine until records wait on it
    interval: 1m
    input_series:
      - series: rollrank_assigned_partitions{job="rollrank", instance="a"}
        values: 3x30
      - series: rollrank_events_total{job="rollrank", instance="a", outcome="applied"}
        values: 7x30
      - series: rollrank_lag_records{job="rollrank", instance="a", topic="gifts", partition="0"}
        values: 0x9 5x20
    alert_rule_test:
      - {alertname: RollrankNotConsuming, eval_time: 14m, exp_alerts: []}
      - alertname: RollrankNotConsuming
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: rollrank, severity: critical}
            exp_annotations:
              summary: No instance holds a partition, or records wait and none is being counted.
              runbook_url: docs/runbook.md#rollranknotconsuming

  - name: lag that is being worked on
    interval: 1m
    input_series:
      - series: rollrank_assigned_partitions{job="rollrank", instance="a"}
        values: 3x20
      - series: rollrank_events_total{job="rollrank", instance="a", outcome="applied"}
        values: 0+100x20
      - series: rollrank_lag_records{job="rollrank", instance="a", topic="gifts", partition="0"}
        values: 5000x20
    alert_rule_test:
      - {alertname: RollrankNotConsuming, eval_time: 20m, exp_alerts: []}

  - name: a partition stops until the loss is accepted
    interval: 1m
    input_series:
      - series: rollrank_partition_stopped{job="rollrank", instance="a", topic="gifts", partition="2"}
        values: 0 1x4 0x80
      - series: rollrank_lost_records_total{job="rollrank", instance="a", topic="gifts"}
        values: 0x5 40x80
    alert_rule_test:
      - alertname: RollrankPartitionStopped
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: rollrank, topic: gifts, partition: "2", severity: critical}
            exp_annotations:
              summary: "Partition 2 of gifts has stopped: records that it needs are gone from Kafka."
              runbook_url: docs/runbook.md#rollrankpartitionstopped
      - {alertname: RollrankPartitionStopped, eval_time: 6m, exp_alerts: []}
      - {alertname: RollrankRecordsLost, eval_time: 5m, exp_alerts: []}
      - alertname: RollrankRecordsLost
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: rollrank, topic: gifts, severity: critical}
            exp_annotations:
              summary: Records of gifts were lost before they were counted.
              runbook_url: docs/runbook.md#rollrankrecordslost
      - {alertname: RollrankRecordsLost, eval_time: 70m, exp_alerts: []}

  - name: a loss found before the first scrape
    interval: 1m
    input_series:
      - series: rollrank_lost_records_total{job="rollrank", instance="a", topic="gifts"}
        values: 40x80
    alert_rule_test:
      - alertname: RollrankRecordsLost
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: rollrank, topic: gifts, severity: critical}
            exp_annotations:
              summary: Records of gifts were lost before they were counted.
              runbook_url: docs/runbook.md#rollrankrecordslost
      - {alertname: RollrankRecordsLost, eval_time: 70m, exp_alerts: []}

  - name: a failover passes, an outage alerts
    interval: 1m
    input_series:
      - series: rollrank_redis_errors_total{job="rollrank", instance="a"}
        values: 0 4x9 10+6x10
    alert_rule_test:
      - {alertname: RollrankRedisFailing, eval_time: 4m, exp_alerts: []}
      - alertname: RollrankRedisFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: rollrank, severity: critical}
            exp_annotations:
              summary: Calls to Redis keep failing.
              runbook_url: docs/runbook.md#rollrankredisfailing

  - name: only the Kafka operation that keeps failing alerts
    interval: 1m
    input_series:
      - series: rollrank_kafka_errors_total{job="rollrank", instance="a", operation="dead_letter"}
        values: 0+6x10
      - series: rollrank_kafka_errors_total{job="rollrank", instance="a", operation="commit"}
        values: 0 1x10
    alert_rule_test:
      - alertname: RollrankKafkaFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: rollrank, operation: dead_letter, severity: warning}
            exp_annotations:
              summary: Kafka keeps failing the dead_letter operation.
              runbook_url: docs/runbook.md#rollrankkafkafailing

  - name: the registry goes down
    interval: 1m
    input_series:
      - series: rollrank_registry_errors_total{job="rollrank", instance="a"}
        values: 0x9 6+6x10
    alert_rule_test:
      - {alertname: RollrankRegistryFailing, eval_time: 9m, exp_alerts: []}
      - alertname: RollrankRegistryFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: rollrank, severity: warning}
            exp_annotations:
              summary: The Schema Registry is not answering.
              runbook_url: docs/runbook.md#rollrankregistryfailing

  - name: filtered events do not dilute dead letters
    interval: 1m
    input_series:
      - series: rollrank_events_total{job="rollrank", instance="a", outcome="applied"}
        values: 0+90x20
      - series: rollrank_events_total{job="rollrank", instance="a", outcome="dead_lettered"}
        values: 0+10x20
      - series: rollrank_events_total{job="rollrank", instance="a", outcome="filtered"}
        values: 0+100000x20
    alert_rule_test:
      - alertname: RollrankDeadLetters
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: rollrank, severity: warning}
            exp_annotations:
              summary: 10% of the events that should count are dead-lettered.
              runbook_url: docs/runbook.md#rollrankdeadletters

  - name: a rare dead letter
    interval: 1m
    input_series:
      - series: rollrank_events_total{job="rollrank", instance="a", outcome="applied"}
        values: 0+1000x20
      - series: rollrank_events_total{job="rollrank", instance="a", outcome="dead_lettered"}
        values: 0+1x20
    alert_rule_test:
      - {alertname: RollrankDeadLetters, eval_time: 20m, exp_alerts: []}

  - name: a topic that was mostly filtered becomes wholly filtered
    interval: 1m
    input_series:
      - series: rollrank_events_total{job="rollrank", instance="a", outcome="applied"}
        values: 0+50x120 6000x40
      - series: rollrank_events_total{job="rollrank", instance="a", outcome="filtered"}
        values: 0+950x120 115000+1000x40
    alert_rule_test:
      - {alertname: RollrankFilteredShareJumped, eval_time: 120m, exp_alerts: []}
      - alertname: RollrankFilteredShareJumped
        eval_time: 150m
        exp_alerts:
          - exp_labels: {job: rollrank, severity: warning}
            exp_annotations:
              summary: Only 0% of events pass the filters, under half of the last day's share.
              runbook_url: docs/runbook.md#rollrankfilteredsharejumped

  - name: too few events to judge the filtered share
    interval: 1m
    input_series:
      - series: rollrank_events_total{job="rollrank", instance="a", outcome="applied"}
        values: 0+5x120 600x40
      - series: rollrank_events_total{job="rollrank", instance="a", outcome="filtered"}
        values: 0+5x161
    alert_rule_test:
      - {alertname: RollrankFilteredShareJumped, eval_time: 150m, exp_alerts: []}

  - name: a short build passes, a stuck one alerts
    interval: 1m
    input_series:
      - series: rollrank_next_window_ready{job="rollrank", instance="a", board="quick"}
        values: 0x10 1x30
      - series: rollrank_next_window_ready{job="rollrank", instance="a", board="stuck"}
        values: 0x40
    alert_rule_test:
      - {alertname: RollrankNextWindowNotReady, eval_time: 29m, exp_alerts: []}
      - alertname: RollrankNextWindowNotReady
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: rollrank, board: stuck, severity: warning}
            exp_annotations:
              summary: The next window of stuck is still not built after 30 minutes.
              runbook_url: docs/runbook.md#rollranknextwindownotready

  - name: a score saturates
    interval: 1m
    input_series:
      - series: rollrank_saturated_scores_total{job="rollrank", instance="a", board="gifts"}
        values: 0x4 1x5
    alert_rule_test:
      - {alertname: RollrankScoreSaturated, eval_time: 4m, exp_alerts: []}
      - alertname: RollrankScoreSaturated
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: rollrank, board: gifts, severity: warning}
            exp_annotations:
              summary: A score on gifts has stopped at the largest exact value.
              runbook_url: docs/runbook.md#rollrankscoresaturated

  - name: memory alerts only near a limit that exists
    interval: 1m
    input_series:
      - series: rollrank_redis_memory_used_bytes{job="rollrank", instance="a", node="full"}
        values: 90x10
      - series: rollrank_redis_memory_limit_bytes{job="rollrank", instance="a", node="full"}
        values: 100x10
      - series: rollrank_redis_memory_used_bytes{job="rollrank", instance="a", node="roomy"}
        values: 70x10
      - series: rollrank_redis_memory_limit_bytes{job="rollrank", instance="a", node="roomy"}
        values: 100x10
      - series: rollrank_redis_memory_used_bytes{job="rollrank", instance="a", node="unlimited"}
        values: 90x10
      - series: rollrank_redis_memory_limit_bytes{job="rollrank", instance="a", node="unlimited"}
        values: 0x10
    alert_rule_test:
      - alertname: RollrankRedisMemoryHigh
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: rollrank, node: full, severity: warning}
            exp_annotations:
              summary: Redis full uses 90% of its maxmemory.
              runbook_url: docs/runbook.md#rollrankredismemoryhigh

  - name: standby outlasts a rolling deploy
    interval: 1m
    input_series:
      - series: rollrank_standby{job="rollrank", instance="a"}
        values: 1x20
      - series: rollrank_standby{job="rollrank", instance="new"}
        values: 0x20
    alert_rule_test:
      - {alertname: RollrankStandby, eval_time: 14m, exp_alerts: []}
      - alertname: RollrankStandby
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: rollrank, instance: a, severity: warning}
            exp_annotations:
              summary: a lacks a board that Redis lists, and has left the group.
              runbook_url: docs/runbook.md#rollrankstandby

  - name: one instance is enough
    interval: 1m
    input_series:
      - series: up{job="rollrank", instance="a"}
        values: 0x20
      - series: up{job="rollrank", instance="b"}
        values: 1x9 0x10
    alert_rule_test:
      - {alertname: RollrankAbsent, eval_time: 9m, exp_alerts: []}
      - alertname: RollrankAbsent
        eval_time: 13m
        exp_alerts:
          - exp_labels: {job: rollrank, severity: critical}
            exp_annotations:
              summary: Prometheus reaches no rollrank instance.
              runbook_url: docs/runbook.md#rollrankabsent

  - name: no target is found
    interval: 1m
    input_series: []
    alert_rule_test:
      - alertname: RollrankAbsent
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: rollrank, severity: critical}
            exp_annotations:
              summary: Prometheus reaches no rollrank instance.
              runbook_url: docs/runbook.md#rollrankabsent
