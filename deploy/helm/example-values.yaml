image:
  repository: registry.example.com/rollrank

config:
  kafka:
    brokers: [kafka:9092]
    group: rollrank
  redis:
    url: redis://redis:6379/0
  timezone: Asia/Shanghai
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
