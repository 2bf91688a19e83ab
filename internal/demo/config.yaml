# The demo fills in the three addresses.
kafka:
  brokers: ["%s"]
  group: rollrank
redis:
  url: redis://%s
http:
  listen: "%s"
timezone: UTC
sources:
  gifts:
    topics: [gifts]
    id: event_id
    time: timestamp
boards:
  streamers_7d:
    window: 7d
    member: anchor_id
    score: value
  gifters_today:
    window: day
    member: gifter_id
    score: value
  room_gifters:
    window: week
    scope: room_id
    member: gifter_id
    score: value
  revenue_30d:
    window: 30d
    strategy: incremental
    member: anchor_id
    score: value * 0.01
    decimals: 2
  biggest_gift:
    window: day
    op: max
    ties: first
    member: gifter_id
    score: value
