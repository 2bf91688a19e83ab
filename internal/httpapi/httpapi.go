// Package httpapi serves the read API, its OpenAPI description and the live page.
package httpapi

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	_ "embed"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/time/rate"

	"rollrank/ranking/query"
)

//go:embed openapi.yaml
var openAPI []byte

// Options configure the handler. Each may be left zero.
type Options struct {
	// Token, when set, must come with every request as a bearer token.
	Token   string
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

type api struct {
	reader    *query.Reader
	token     string
	logger    *slog.Logger
	requests  *prometheus.CounterVec
	durations *prometheus.HistogramVec
	// failureLog keeps an outage of Redis from logging a line for each request.
	failureLog rate.Sometimes
}

// New serves the boards. It is given no way to write to them.
func New(reader *query.Reader, options Options) http.Handler {
	metrics := promauto.With(options.Metrics)
	a := &api{
		reader:     reader,
		token:      options.Token,
		failureLog: rate.Sometimes{Interval: 10 * time.Second},
		logger:     cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		requests: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "rollrank_http_requests_total", Help: "Requests to the read API and the page.",
		}, []string{"route", "code"}),
		durations: metrics.NewHistogramVec(prometheus.HistogramOpts{
			Name: "rollrank_http_request_duration_seconds", Help: "Time taken to answer the read API and the page.",
			Buckets: []float64{.0005, .001, .002, .005, .01, .025, .05, .1, .25, 1, 5},
		}, []string{"route"}),
	}
	mux := http.NewServeMux()
	mux.Handle("/v1/boards", a.route("boards", serveJSON(a, a.boards)))
	mux.Handle("/v1/boards/{board}/top", a.route("top", serveJSON(a, a.top)))
	mux.Handle("/v1/boards/{board}/members", a.route("friends", serveJSON(a, a.friends)))
	mux.Handle("/v1/boards/{board}/members/{member...}", a.route("member", serveJSON(a, a.member)))
	mux.Handle("/v1/boards/{board}/scopes", a.route("scopes", serveJSON(a, a.scopes)))
	mux.Handle("/openapi.yaml", a.route("openapi", serveOpenAPI))
	mux.Handle("/{$}", a.route(pageRoute, func(w http.ResponseWriter, _ *http.Request) { writePage(w, http.StatusOK) }))
	mux.Handle("/", a.route("unknown", func(w http.ResponseWriter, _ *http.Request) {
		writeError(w, http.StatusNotFound, "not_found", "there is no such path: /openapi.yaml lists them")
	}))
	return mux
}

// route puts a handler behind the token and counts its requests under a name.
func (a *api) route(name string, next http.HandlerFunc) http.Handler {
	guarded := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Cache-Control", "no-store")
		header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("X-Content-Type-Options", "nosniff")
		switch {
		case !a.authorized(r):
			header.Set("WWW-Authenticate", `Bearer realm="rollrank"`)
			if name == pageRoute {
				// A browser cannot send the header by itself. The page holds no data, and asks for the token.
				writePage(w, http.StatusUnauthorized)
				return
			}
			writeError(w, http.StatusUnauthorized, "unauthorized", "the token is missing or wrong: send it as Authorization: Bearer <token>")
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			header.Set("Allow", "GET, HEAD")
			writeError(w, http.StatusMethodNotAllowed, "method_not_allowed", "the API is read-only: use GET")
		default:
			next(w, r)
		}
	})
	label := prometheus.Labels{"route": name}
	return promhttp.InstrumentHandlerCounter(a.requests.MustCurryWith(label),
		promhttp.InstrumentHandlerDuration(a.durations.MustCurryWith(label), guarded))
}

func (a *api) authorized(r *http.Request) bool {
	if a.token == "" {
		return true
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Comparing digests keeps the token's length out of the timing too.
	given, wanted := sha256.Sum256([]byte(strings.TrimLeft(token, " "))), sha256.Sum256([]byte(a.token))
	return subtle.ConstantTimeCompare(given[:], wanted[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

func serveOpenAPI(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = w.Write(openAPI)
}
