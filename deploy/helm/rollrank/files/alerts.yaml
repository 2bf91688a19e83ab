# Prometheus loads this file as it is. The chart's PrometheusRule narrows every
# job="rollrank" to its own release, so each selector must start with it.
groups:
  - name: rollrank
    rules:
      # The histogram is silent while nothing is written, and the gauge can read 0
      # between two batches, so the delay alerts look at both.
      - alert: RollrankDelayed
        expr: |
          max by (namespace, job) (rollrank_pending_age_seconds{job="rollrank"}) > 30
          or
          histogram_quantile(0.95, sum by (namespace, job, le) (rate(rollrank_delay_seconds_bucket{job="rollrank"}[2m]))) > 30
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The boards are more than 30 seconds behind Kafka.
          runbook_url: docs/runbook.md#rollrankdelayed

      - alert: RollrankFarBehind
        expr: |
          max by (namespace, job) (rollrank_pending_age_seconds{job="rollrank"}) > 300
          or
          histogram_quantile(0.95, sum by (namespace, job, le) (rate(rollrank_delay_seconds_bucket{job="rollrank"}[2m]))) > 300
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The boards are more than 5 minutes behind Kafka.
          runbook_url: docs/runbook.md#rollrankfarbehind

      - alert: RollrankStalled
        expr: |
          time() - rollrank_last_progress_timestamp_seconds{job="rollrank"} > 120
          and
          rollrank_assigned_partitions{job="rollrank"} > 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} holds partitions but has made no progress for 5 minutes."
          runbook_url: docs/runbook.md#rollrankstalled

      - alert: RollrankNotConsuming
        expr: |
          sum by (namespace, job) (rollrank_assigned_partitions{job="rollrank"}) == 0
          or
          (
            sum by (namespace, job) (rollrank_lag_records{job="rollrank"}) > 0
            and
            sum by (namespace, job) (rate(rollrank_events_total{job="rollrank"}[2m])) == 0
          )
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No instance holds a partition, or records wait and none is being counted.
          runbook_url: docs/runbook.md#rollranknotconsuming

      - alert: RollrankPartitionStopped
        expr: max by (namespace, job, topic, partition) (rollrank_partition_stopped{job="rollrank"}) == 1
        labels:
          severity: critical
        annotations:
          summary: "Partition {{ $labels.partition }} of {{ $labels.topic }} has stopped: records that it needs are gone from Kafka."
          runbook_url: docs/runbook.md#rollrankpartitionstopped

      # A loss is often found at a start, before the first scrape, where increase() is blind.
      - alert: RollrankRecordsLost
        expr: |
          sum by (namespace, job, topic) (
            increase(rollrank_lost_records_total{job="rollrank"}[1h]) > 0
            or
            (rollrank_lost_records_total{job="rollrank"} unless rollrank_lost_records_total{job="rollrank"} offset 1h)
          ) > 0
        labels:
          severity: critical
        annotations:
          summary: "Records of {{ $labels.topic }} were lost before they were counted."
          runbook_url: docs/runbook.md#rollrankrecordslost

      - alert: RollrankRedisFailing
        expr: sum by (namespace, job) (rate(rollrank_redis_errors_total{job="rollrank"}[2m])) > 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: Calls to Redis keep failing.
          runbook_url: docs/runbook.md#rollrankredisfailing

      - alert: RollrankKafkaFailing
        expr: sum by (namespace, job, operation) (rate(rollrank_kafka_errors_total{job="rollrank"}[2m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Kafka keeps failing the {{ $labels.operation }} operation."
          runbook_url: docs/runbook.md#rollrankkafkafailing

      - alert: RollrankRegistryFailing
        expr: sum by (namespace, job) (rate(rollrank_registry_errors_total{job="rollrank"}[2m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The Schema Registry is not answering.
          runbook_url: docs/runbook.md#rollrankregistryfailing

      # Filtered events are left out of the share, or a topic that is mostly chat
      # would hide the failure of every gift on it.
      - alert: RollrankDeadLetters
        expr: |
          sum by (namespace, job) (rate(rollrank_events_total{job="rollrank", outcome="dead_lettered"}[10m]))
          /
          sum by (namespace, job) (rate(rollrank_events_total{job="rollrank", outcome!="filtered"}[10m]))
          > 0.01
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the events that should count are dead-lettered."
          runbook_url: docs/runbook.md#rollrankdeadletters

      # Compares the share that passes the filters, because a rise from 95% filtered
      # to 100% is small as a difference and yet means that nothing counts.
      - alert: RollrankFilteredShareJumped
        expr: |
          (
            sum by (namespace, job) (rate(rollrank_events_total{job="rollrank", outcome!="filtered"}[15m]))
            /
            sum by (namespace, job) (rate(rollrank_events_total{job="rollrank"}[15m]))
          )
          < 0.5 * (
            sum by (namespace, job) (rate(rollrank_events_total{job="rollrank", outcome!="filtered"}[1d] offset 30m))
            /
            sum by (namespace, job) (rate(rollrank_events_total{job="rollrank"}[1d] offset 30m))
          )
          and
          sum by (namespace, job) (increase(rollrank_events_total{job="rollrank"}[15m])) > 1000
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Only {{ $value | humanizePercentage }} of events pass the filters, under half of the last day's share."
          runbook_url: docs/runbook.md#rollrankfilteredsharejumped

      - alert: RollrankNextWindowNotReady
        expr: max by (namespace, job, board) (rollrank_next_window_ready{job="rollrank"}) == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "The next window of {{ $labels.board }} is still not built after 30 minutes."
          runbook_url: docs/runbook.md#rollranknextwindownotready

      - alert: RollrankScoreSaturated
        expr: sum by (namespace, job, board) (increase(rollrank_saturated_scores_total{job="rollrank"}[1h])) > 0
        labels:
          severity: warning
        annotations:
          summary: "A score on {{ $labels.board }} has stopped at the largest exact value."
          runbook_url: docs/runbook.md#rollrankscoresaturated

      - alert: RollrankRedisMemoryHigh
        expr: |
          max by (namespace, job, node) (
            rollrank_redis_memory_used_bytes{job="rollrank"}
            /
            (rollrank_redis_memory_limit_bytes{job="rollrank"} > 0)
          ) > 0.8
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Redis {{ $labels.node }} uses {{ $value | humanizePercentage }} of its maxmemory."
          runbook_url: docs/runbook.md#rollrankredismemoryhigh

      - alert: RollrankStandby
        expr: rollrank_standby{job="rollrank"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} lacks a board that Redis lists, and has left the group."
          runbook_url: docs/runbook.md#rollrankstandby

      - alert: RollrankAbsent
        expr: absent(up{job="rollrank"}) or max by (namespace, job) (up{job="rollrank"}) == 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: Prometheus reaches no rollrank instance.
          runbook_url: docs/runbook.md#rollrankabsent
