// Package dashboard serves the web pages that are embedded in the controller, and guards the API against other sites.
//
// The pages are static, and the same for everybody. They get all that they show from the API, with a token of their
// own, so this package knows nothing of the cluster or of roles.
package dashboard

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

//go:embed web
var web embed.FS

const (
	assetsPrefix = "/dashboard/"
	// With trusted types required and no policy allowed, the browser refuses every way of turning a string into markup.
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
		"require-trusted-types-for 'script'; trusted-types 'none'"
)

// contentTypes do not come from the machine's tables, since a browser runs no module that has a wrong one.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8",
	".svg": "image/svg+xml",
}

// Around serves the dashboard at /, and passes all else to the API unless another site's page asks for a change.
func Around(api http.Handler) http.Handler {
	guard := http.NewCrossOriginProtection()
	guard.SetDenyHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusForbidden)
		// The caller may have left.
		_ = json.NewEncoder(w).Encode(protocol.Forbidden.Errorf("the request comes from another site's page"))
	}))
	guarded := guard.Handler(api)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asset, isAsset := strings.CutPrefix(r.URL.Path, assetsPrefix)
		switch reads := r.Method == http.MethodGet || r.Method == http.MethodHead; {
		case reads && r.URL.Path == "/":
			serveFile(w, r, "index.html")
		case reads && isAsset:
			serveFile(w, r, asset)
		default:
			guarded.ServeHTTP(w, r)
		}
	})
}

func serveFile(w http.ResponseWriter, r *http.Request, name string) {
	content, err := web.ReadFile("web/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	header := w.Header()
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	// A browser asks each time, so that it never mixes the files of two releases.
	header.Set("Cache-Control", "no-cache")
	sum := sha256.Sum256(content)
	header.Set("ETag", fmt.Sprintf(`"%x"`, sum[:12]))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
