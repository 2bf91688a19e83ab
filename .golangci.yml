version: "2"

run:
  build-tags: [containers, kubernetes]

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exptostd
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - makezero
    - mirror
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - sloglint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        consumer:
          files: ["**/consumer/*.go", "!$test"]
          deny:
            - {pkg: github.com/redis, desc: Redis belongs to the packages under ranking}
        ranking:
          files: ["**/ranking/**.go", "**/lua/*.go"]
          deny:
            - {pkg: github.com/twmb/franz-go, desc: Kafka belongs to consumer}
            - {pkg: rollrank/consumer, desc: imports run from consumer to ranking}
        without-redis:
          files: ["**/ranking/*.go", "**/internal/mapping/**.go", "**/internal/dryrun/*.go", "!$test"]
          deny:
            - {pkg: github.com/redis, desc: boards and mapping do no I/O in Redis}
            - {pkg: rollrank/ranking/, desc: boards and mapping do no I/O in Redis}
        read-only:
          files: ["**/internal/httpapi/*.go", "!$test"]
          deny:
            - {pkg: github.com/redis, desc: the API reads through ranking/query alone}
            - {pkg: rollrank/ranking/store, desc: the API reads through ranking/query alone}
            - {pkg: rollrank/ranking/write, desc: the API reads through ranking/query alone}
            - {pkg: rollrank/ranking/upkeep, desc: the API reads through ranking/query alone}
        producers:
          files: ["**/internal/send/*.go", "**/internal/deadletter/**.go", "**/internal/kafka/**.go"]
          deny:
            - {pkg: rollrank/consumer, desc: what the consumer shares with them is in internal/kafka}
        independent:
          files: ["**/internal/test/model/*.go", "**/internal/test/testenv/*.go"]
          deny:
            - {pkg: rollrank/ranking, desc: what checks the service shares no code with it}
            - {pkg: rollrank/consumer, desc: what checks the service shares no code with it}
            - {pkg: rollrank/internal/mapping, desc: what checks the service shares no code with it}
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [rollrank]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
