package httpapi_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"rollrank/internal/httpapi"
	"rollrank/internal/test/testenv"
)

type reply struct {
	status int
	header http.Header
	body   string
}

func call(t testing.TB, method, address, authorization string) reply {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, address, nil)
	testenv.Must(t, err)
	request.Header.Set("Authorization", authorization)
	response, err := http.DefaultClient.Do(request)
	testenv.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testenv.Must(t, err)
	return reply{status: response.StatusCode, header: response.Header, body: string(body)}
}

func (r reply) want(t *testing.T, what string, status int, text string) {
	t.Helper()
	if r.status != status || !strings.Contains(r.body, text) {
		t.Errorf("%.100s: got %d %.600s\nwant %d with %s", what, r.status, r.body, status, text)
	}
}

func TestRepliesAreRightAndMatchTheOpenAPIFile(t *testing.T) {
	server, redis := serveGifts(t, httpapi.Options{})
	document, err := openapi3.NewLoader().LoadFromData([]byte(call(t, http.MethodGet, server.URL+"/openapi.yaml", "").body))
	testenv.Must(t, err)
	testenv.Must(t, document.Validate(t.Context()))
	testenv.Must(t, redis.Client.Set(t.Context(), "hourly:2023122504", "not a sorted set", 0).Err())

	type example struct {
		path   string
		status int
		text   string
	}
	examples := map[string][]example{
		"/v1/boards": {
			{"", 200, `{"name":"streamers","window":"7d","timezone":"Asia/Shanghai","strategy":"fanout","op":"sum","order":"desc","ties":"member","decimals":2,"scoped":false,`},
			{"", 200, `"until":"2024-01-01T00:00:00+08:00"`},
			{"?at=2023-12-23", 200, `"label":"20231223"`},
			{"?at=soon", 400, `at must be a date`},
		},
		"/v1/boards/{board}/top": {
			{"/streamers/top?limit=1", 200, `{"board":"streamers","period":{"label":"20231225","start":"2023-12-19T00:00:00+08:00","end":"2023-12-26T00:00:00+08:00","previous":"20231224"},` +
				`"total":12,"as_of":"2023-12-25T12:00:00+08:00","complete_from":"2023-12-20T12:00:00+08:00","entries":[{"rank":1,"member":"whale","score":90071992547409.90}]}`},
			{"/streamers/top", 200, `{"rank":10,"member":"small5","score":-0.05}]`},
			{"/streamers/top?offset=3&limit=2&ranking=competition", 200, `[{"rank":3,"member":"007","score":15.30},{"rank":5,"member":"small0","score":0.00}]`},
			{"/streamers/top?at=2023-12-24T23:00:00+08:00", 200, `"entries":[{"rank":1,"member":"007","score":15.30}]`},
			{"/streamers/top?offset=12", 200, `"entries":[]`},
			{"/rooms/top?scope=room+2", 200, `[{"rank":1,"member":"bob","score":6}]`},
			{"/cup/top", 200, `"total":0`},
			{"/rooms/top", 400, "give a scope"},
			{"/streamers/top?limit=1001", 400, "limit must be from 1 to 1000"},
			{"/streamers/top?limit=0", 400, "limit must be from 1 to 1000"},
			{"/streamers/top?limit=ten", 400, "limit must be a whole number"},
			{"/streamers/top?offset=-1", 400, "offset must be from 0"},
			{"/streamers/top?at=%zz", 400, "malformed"},
			{"/streamers/top?at=soon", 400, "at must be a date"},
			{"/streamers/top?at=" + strings.Repeat("1", 300<<10), 414, `"url_too_long"`},
			{"/streamers/top?at=2023-01-01", 410, `"period_expired"`},
			{"/season/top?at=2024-01-01", 409, `"period_not_built"`},
			{"/nothing/top", 404, `"unknown_board"`},
			{"/hourly/top", 503, "WRONGTYPE"},
		},
		"/v1/boards/{board}/members/{member}": {
			{"/streamers/members/whale", 200, `"rank":1,"member":"whale","score":90071992547409.90,"percentile":100,"gap":null,"above":[],"below":[]}`},
			{"/streamers/members/007?around=1", 200, `"rank":4,"member":"007","score":15.30,"percentile":75,"gap":0.00,` +
				`"above":[{"rank":3,"member":"a/b ?#%+主播","score":15.30}],"below":[{"rank":5,"member":"small0","score":0.00}]}`},
			{"/streamers/members/007?ranking=competition", 200, `"rank":3,"member":"007","score":15.30,"percentile":83.33,"gap":4.70,`},
			{"/streamers/members/" + url.PathEscape("a/b ?#%+主播"), 200, `"rank":3,`},
			{"/streamers/members/7", 404, `"unknown_member"`},
			{"/streamers/members/007?around=101", 400, "around must be from 0 to 100"},
		},
		"/v1/boards/{board}/members": {
			{"/streamers/members?member=small1&member=nobody&member=007", 200, `"entries":[{"rank":4,"member":"007","score":15.30,"list_rank":1},` +
				`{"rank":6,"member":"small1","score":-0.01,"list_rank":2}],"missing":["nobody"]}`},
			{"/streamers/members?member=007", 200, `"missing":[]`},
			{"/streamers/members?member=nobody", 200, `"entries":[]`},
			{"/streamers/members", 400, "from 1 to 250"},
			{"/streamers/members?" + strings.Repeat("member=a&", 251), 400, "from 1 to 250"},
		},
		"/v1/boards/{board}/scopes": {
			{"/rooms/scopes", 200, `"scopes":["room 1","room 2"],"more":false`},
			{"/rooms/scopes?limit=1", 200, `"scopes":["room 1"],"more":true`},
			{"/rooms/scopes?prefix=x", 200, `"scopes":[]`},
			{"/streamers/scopes", 400, "has no scopes"},
		},
	}
	if len(examples) != document.Paths.Len() {
		t.Errorf("%d paths are tested and %d are described", len(examples), document.Paths.Len())
	}
	for pattern, examples := range examples {
		route := &routers.Route{Spec: document, Operation: document.Paths.Value(pattern).Get}
		for _, example := range examples {
			got := call(t, http.MethodGet, server.URL+"/v1/boards"+example.path, "")
			got.want(t, example.path, example.status, example.text)
			err := openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{
				RequestValidationInput: &openapi3filter.RequestValidationInput{Request: &http.Request{Method: http.MethodGet}, Route: route},
				Status:                 got.status, Header: got.header, Body: io.NopCloser(strings.NewReader(got.body)),
			})
			if err != nil {
				t.Errorf("%.100s: %v", example.path, err)
			}
		}
	}
	call(t, http.MethodGet, server.URL+"/v2", "").want(t, "an unknown path", 404, `"not_found"`)
	call(t, http.MethodPost, server.URL+"/v1/boards", "").want(t, "POST", 405, `"method_not_allowed"`)
}

func TestTokenGuardsEveryPath(t *testing.T) {
	server, _ := serveGifts(t, httpapi.Options{Token: "s3cret"})
	for _, path := range []string{
		"/", "/openapi.yaml", "/v1/boards", "/v1/boards/streamers/top", "/v1/boards/streamers/members/007",
		"/v1/boards/streamers/members?member=007", "/v1/boards/rooms/scopes",
	} {
		for authorization, status := range map[string]int{
			"": 401, "Bearer": 401, "Bearer s3cre": 401, "Bearer s3cret2": 401, "Basic s3cret": 401, "s3cret": 401,
			"Bearer s3cret": 200, "bearer s3cret": 200,
		} {
			got := call(t, http.MethodGet, server.URL+path, authorization)
			got.want(t, path+" with "+authorization, status, "")
			if status == 401 && (got.header.Get("WWW-Authenticate") == "" || strings.Contains(got.body, "streamers") || strings.Contains(got.body, "s3cret")) {
				t.Errorf("%s refuses with %v %s", path, got.header, got.body)
			}
			if got.header.Get("X-Content-Type-Options") != "nosniff" || !strings.HasPrefix(got.header.Get("Content-Security-Policy"), "default-src 'none'") {
				t.Errorf("%s has the headers %v", path, got.header)
			}
		}
	}
}

func TestRequestsAreCountedByRouteThroughAnOutage(t *testing.T) {
	registry := prometheus.NewRegistry()
	server, redis := serveGifts(t, httpapi.Options{Metrics: registry})
	get := func(path string) reply { return call(t, http.MethodGet, server.URL+path, "") }
	get("/v1/boards/streamers/members/nobody")
	get("/whatever")
	redis.Stop()
	get("/v1/boards/streamers/top").want(t, "without Redis", 503, `"unavailable"`)
	redis.Start()
	testenv.Until(t, "the API recovers", func() bool { return get("/v1/boards/streamers/members/007").status == 200 })

	scrape := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	metrics := testenv.ParseMetrics(t, scrape.Body.String())
	for _, series := range []string{
		`rollrank_http_requests_total{code="404",route="member"}`, `rollrank_http_requests_total{code="404",route="unknown"}`,
		`rollrank_http_requests_total{code="503",route="top"}`, `rollrank_http_request_duration_seconds_count{route="top"}`,
	} {
		if metrics[series] != 1 {
			t.Errorf("%s is %v, want 1", series, metrics[series])
		}
	}
}
