VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PACKAGES ?= ./...
TEST_FLAGS ?=
BENCH_FLAGS ?=
SOAK_DURATION ?= 20m
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist

# With a Docker engine, tests get Redis and Kafka from containers. TEST_TAGS= turns that off.
TEST_TAGS ?= $(shell docker info >/dev/null 2>&1 && echo containers)
GOLANGCI_LINT ?= $(shell command -v golangci-lint || echo go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2)

build_binary = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)'
# The runner is built as the tests are, so that they share compiled packages.
go_test = go run -tags '$(TEST_TAGS)' $(filter -race,$(TEST_FLAGS)) ./internal/test/testenv/withkafka go test -tags '$(TEST_TAGS)' -count=1
sha256 = $(shell command -v sha256sum || echo shasum -a 256)

.PHONY: help build test lint bench soak dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "%-6s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/rollrank
	$(build_binary) -o bin/rollrank ./cmd/rollrank

test: ## Run the tests on real Redis and Kafka (PACKAGES=./consumer TEST_FLAGS=-race)
	$(go_test) -timeout 15m $(TEST_FLAGS) $(PACKAGES)

lint: ## Run golangci-lint and go vet
	$(GOLANGCI_LINT) run $(PACKAGES)
	go vet $(PACKAGES)

bench: ## Time the service beside a baseline consumer (BENCH_FLAGS=-help)
	go run ./internal/test/bench $(BENCH_FLAGS)

soak: ## Mix faults at random for SOAK_DURATION
	SOAK_DURATION=$(SOAK_DURATION) $(go_test) -timeout 0 -v $(TEST_FLAGS) ./internal/test/faults -run TestSoak

dist: ## Build release archives and their checksums in dist/
	@set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=rollrank_$(VERSION)_$${os}_$$arch; \
		echo "$(DIST)/$$name.tar.gz"; \
		GOOS=$$os GOARCH=$$arch $(build_binary) -o "$(DIST)/$$name/rollrank" ./cmd/rollrank; \
		cp README.md CHANGELOG.md config.yaml "$(DIST)/$$name"; \
		tar -czf "$(DIST)/$$name.tar.gz" -C "$(DIST)" "$$name"; \
		rm -r "$(DIST)/$$name"; \
	done
	cd "$(DIST)" && $(sha256) rollrank_$(VERSION)_*.tar.gz > rollrank_$(VERSION)_checksums.txt
