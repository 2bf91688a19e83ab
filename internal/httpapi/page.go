package httpapi

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
)

const pageRoute = "page"

var (
	//go:embed page/index.html
	pageMarkup string
	//go:embed page/style.css
	pageStyle string
	//go:embed page/script.js
	pageScript string

	// The page is one document, so that it needs no further request before it has the token.
	page = strings.NewReplacer(
		`<link rel="stylesheet" href="style.css">`, "<style>"+pageStyle+"</style>",
		`<script type="module" src="script.js"></script>`, `<script type="module">`+pageScript+"</script>",
	).Replace(pageMarkup)

	pagePolicy = fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; connect-src 'self'; img-src data:; "+
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
		policyHash(pageStyle), policyHash(pageScript))
)

func policyHash(source string) string {
	// A browser hashes the text with its line ends made LF, whatever the checkout did to them.
	sum := sha256.Sum256([]byte(strings.ReplaceAll(source, "\r\n", "\n")))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func writePage(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", pagePolicy)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, page)
}
