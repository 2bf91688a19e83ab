kafka:
  brokers: [kafka:19092]
  group: rollrank
redis:
  url: redis://redis:6379/0
http:
  listen: :8080
timezone: UTC
# Short enough that the generator never fills Redis.
dedup:
  window: 1d
sources:
  gifts:
    topics: [gifts]
    id: event_id
    time: timestamp
boards:
  gift_list_cache:
    window: 7d
    member: anchor_id
    score: value
