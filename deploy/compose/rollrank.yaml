kafka:
  brokers: [kafka:19092]
  group: rollrank
redis:
  url: redis://redis:6379/0
http:
  listen: :8080
timezone: UTC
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
  gifters_today:
    window: day
    member: gifter_id
    score: value
    ties: first
  room_gifters:
    window: 24h
    scope: room_id
    member: gifter_id
    score: value
