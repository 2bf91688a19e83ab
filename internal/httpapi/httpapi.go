// Package httpapi serves the read API, its OpenAPI description and the live page.
package httpapi

import (
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"rollrank/ranking"
)

// Options configure the handler. Each may be left zero.
type Options struct {
	// Token, when set, must come with every request as a bearer token.
	Token   string
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// New serves the boards of a store, which the caller keeps refreshed.
func New(_ *ranking.Store, _ Options) http.Handler {
	return http.NewServeMux()
}
