# A working configuration for Kafka and Redis on this machine. Commented keys
# show their default, or an example where there is none. The reference is
# docs/configuration.md; `rollrank check` checks this file.
#
# Addresses, names and secrets may hold ${NAME} or ${NAME:-fallback}, read from
# the environment. Each secret also has a *_file key. A relative file path
# starts at this file's folder.

kafka:
  brokers: [localhost:9092]         # or one string: ${KAFKA_BROKERS}
  group: rollrank
  # dead_letter_topic: rollrank.dead-letters
  # start: earliest                 # very first start only: earliest, latest, committed or an RFC 3339 time
  # on_data_loss: stop              # or continue, when needed records are gone from Kafka
  # tls:                            # `tls: true` trusts the system's authorities
  #   ca_file: /etc/kafka/ca.crt
  #   cert_file: /etc/kafka/user.crt    # with key_file, for mutual TLS
  #   key_file: /etc/kafka/user.key
  #   server_name: kafka.internal       # when the certificate names another host
  # sasl:
  #   mechanism: SCRAM-SHA-512      # PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512
  #   username: rollrank            # or username_file
  #   password: ${KAFKA_PASSWORD}   # or password_file

redis:
  url: redis://localhost:6379/0     # or url_file; rediss:// for TLS
  # mode: standalone                # or sentinel, cluster
  # shards: 1                       # cluster only; fixed after the first start
  # namespace: rollrank             # prefix of the service's own keys
  # username: rollrank              # or username_file
  # password: ${REDIS_PASSWORD}     # or password_file
  # sentinel_password: ${SENTINEL_PASSWORD}   # or sentinel_password_file
  # tls:                            # the keys of kafka.tls
  #   ca_file: /etc/redis/ca.crt

# schema_registry:                  # for sources with `format: registry`
#   url: https://registry.internal:8081
#   username: rollrank              # or username_file
#   password: ${REGISTRY_PASSWORD}  # or password_file; or token, token_file for a bearer token
#   tls:                            # the keys of kafka.tls
#     ca_file: /etc/registry/ca.crt

# http:
#   listen: 127.0.0.1:8080          # /metrics, /healthz, /readyz, the read API and the page
#   token: ${ROLLRANK_TOKEN}        # or token_file; guards the read API and the page
#   pprof: false

# log:
#   level: info                     # debug, info, warn or error
#   format: text                    # or json

timezone: Asia/Shanghai             # where a day begins and ends

# dedup:
#   window: 7d                      # an event ID is remembered at least this long
# max_future: 1h                    # an event dated further ahead is dead-lettered

# Where events come from. This one reads
#   {"event_id": "a1", "timestamp": 1703480400000, "anchor_id": 42, "value": 100}
# Filters, nested payloads, combo gifts, Avro and Protobuf: docs/sources.md.
sources:
  gifts:
    topics: [gifts]
    id: event_id
    time: timestamp

# One event feeds every board. This one's keys look like gift_list_cache:20231225.
boards:
  gift_list_cache:
    window: 7d                      # rolling 7d or 24h; calendar hour, day, week, month or all
    member: anchor_id
    score: value
    # op: sum                       # or max, min, latest
    # order: desc                   # asc when op is min
    # ties: member                  # or first: who reached the score first ranks higher
    # decimals: 0                   # with 2, 15.30 is stored as 1530
    # scope: room_id                # one board for each value
    # where: value > 0
    # sources: [gifts]              # default: all
    # timezone: Asia/Shanghai       # default: the one above
    # from: 2030-12-24              # a campaign: from 00:00 on this day ...
    # until: 2031-01-01             # ... to 00:00 on this one
    # banned: [1001, 1002]          # or a file with one member on each line
    # keep: 7d                      # how long a period stays after it ends, or forever
    # strategy: auto                # or fanout, incremental
