package dashboard

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

var teapot = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })

func request(method, target string, headers ...string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	Around(teapot).ServeHTTP(w, r)
	return w
}

func TestEveryFileIsServedUnderThePolicyAndNamesNoOtherSite(t *testing.T) {
	foreign := regexp.MustCompile(`https?://[^\s"']+|innerHTML|outerHTML|insertAdjacentHTML|\beval\(`)
	err := fs.WalkDir(web, "web", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		target := assetsPrefix + strings.TrimPrefix(path, "web/")
		got := request("GET", target)
		if got.Code != http.StatusOK || got.Header().Get("Content-Type") == "" ||
			!strings.HasPrefix(got.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: %d with %v", target, got.Code, got.Header())
		}
		for _, found := range foreign.FindAllString(got.Body.String(), -1) {
			if found != "http://www.w3.org/2000/svg" {
				t.Errorf("%s has %s", target, found)
			}
		}
		if again := request("GET", target, "If-None-Match", got.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s is sent again: %d", target, again.Code)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestWhatReachesTheAPI(t *testing.T) {
	for _, c := range []struct {
		method, target string
		headers        []string
		want           int
	}{
		{"GET", "/", nil, http.StatusOK},
		{"GET", "/dashboard/pages", nil, http.StatusNotFound},
		{"GET", "/dashboard/../dashboard.go", nil, http.StatusNotFound},
		{"GET", "/v1/jobs", nil, http.StatusTeapot},
		{"POST", "/v1/jobs", nil, http.StatusTeapot},
		{"POST", "/v1/jobs", []string{"Sec-Fetch-Site", "same-origin"}, http.StatusTeapot},
		{"POST", "/v1/jobs", []string{"Sec-Fetch-Site", "same-site"}, http.StatusForbidden},
		{"PUT", "/v1/settings", []string{"Sec-Fetch-Site", "cross-site"}, http.StatusForbidden},
		{"POST", "/v1/dashboard/sessions", []string{"Origin", "https://other.test"}, http.StatusForbidden},
	} {
		if got := request(c.method, c.target, c.headers...); got.Code != c.want {
			t.Errorf("%s %s with %q: got %d, want %d", c.method, c.target, c.headers, got.Code, c.want)
		}
	}
}

func TestPlainHTTPIsOnlyForLoopback(t *testing.T) {
	for _, c := range []struct {
		caller, target string
		want           int
	}{
		{"127.0.0.1:5", "http://127.0.0.1:7420/v1/me", http.StatusTeapot},
		{"[::1]:5", "http://localhost:9000/", http.StatusTeapot},
		{"[::1]:5", "http://[::1]:7420/", http.StatusTeapot},
		{"127.0.0.1:5", "http://other.test:7420/v1/me", http.StatusBadRequest},
		{"192.0.2.1:5", "http://localhost:7420/v1/me", http.StatusBadRequest},
		{"192.0.2.1:5", "http://head:7420/", http.StatusTemporaryRedirect},
	} {
		r, w := httptest.NewRequest(http.MethodGet, c.target, nil), httptest.NewRecorder()
		r.RemoteAddr = c.caller
		Plain(w, r, teapot)
		if to := w.Header().Get("Location"); w.Code != c.want || to != "" && to != "https://head:7420/" {
			t.Errorf("%s from %s: got %d to %q, want %d", c.target, c.caller, w.Code, to, c.want)
		}
	}
}
