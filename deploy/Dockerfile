# From the top of the repository: docker build -f deploy/Dockerfile -t rollrank .
FROM --platform=$BUILDPLATFORM golang:1.26.8-alpine AS build
WORKDIR /src
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o rollrank ./cmd/rollrank \
    && mkdir /empty

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/rollrank /usr/local/bin/
# `rollrank export` sorts a large board here.
COPY --from=build --chown=65532:65532 /empty /tmp
ENV PATH=/usr/local/bin
# Every command looks for config.yaml here, so `exec ... rollrank status` needs no flag.
WORKDIR /etc/rollrank
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["rollrank"]
CMD ["run"]
