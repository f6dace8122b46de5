package bmc_test

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/internal/testenv"
)

// mockup serves fixed resources, has no session service, and records what is written to it.
type mockup struct {
	mu          sync.Mutex
	resources   map[string]string
	writes      []string
	requests    int
	credentials int
}

func loadCapture(t *testing.T, name string) *mockup {
	t.Helper()
	file, err := os.Open(testenv.Shared(t, "data/redfish/"+name+".tar.gz"))
	must(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	must(t, err)
	m := &mockup{resources: map[string]string{}}
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return m
		}
		must(t, err)
		if folder, isResource := strings.CutSuffix(header.Name, "/index.json"); isResource {
			content, err := io.ReadAll(archive)
			must(t, err)
			m.resources[strings.TrimPrefix(folder, name)] = string(content)
		}
	}
}

// newMockup takes resources by their path below the root. In them, <PATH> stands for a link.
func newMockup(resources map[string]string) *mockup {
	m := &mockup{resources: map[string]string{}}
	m.put("", `{"Systems": </Systems>, "Chassis": </Chassis>}`)
	for uri, content := range resources {
		m.put(uri, content)
	}
	return m
}

func (m *mockup) put(uri, content string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.resources["/redfish/v1"+uri] = strings.NewReplacer("<", `{"@odata.id":"/redfish/v1`, ">", `"}`).Replace(content)
}

func (m *mockup) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests++
	isLogin := r.Method == http.MethodPost && strings.Contains(r.URL.Path, "Sessions")
	if isLogin || r.Header.Get("Authorization") != "" {
		m.credentials++
	}
	switch content, found := m.resources[path.Clean(r.URL.Path)]; {
	case r.Method != http.MethodGet && !isLogin:
		m.writes = append(m.writes, r.Method+" "+strings.TrimPrefix(r.URL.Path, "/redfish/v1")+" "+string(body))
		w.WriteHeader(http.StatusNoContent)
	case found:
		_, _ = io.WriteString(w, content)
	default:
		http.NotFound(w, r)
	}
}

// take returns what has happened since it was last called.
func (m *mockup) take() (writes string, requests, credentials int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	writes, requests, credentials = strings.Join(m.writes, "\n"), m.requests, m.credentials
	m.writes, m.requests, m.credentials = nil, 0, 0
	return writes, requests, credentials
}

func (m *mockup) expectWrites(t *testing.T, want string) {
	t.Helper()
	if got, _, _ := m.take(); got != want {
		t.Errorf("the BMC got %q, want %q", got, want)
	}
}

func resetOf(system, resetType string) string {
	return "POST /Systems/" + system + `/Actions/ComputerSystem.Reset {"ResetType":"` + resetType + `"}`
}

const password = "s3cret-word"

func serve(t *testing.T, handler http.Handler, system string) bmc.Target {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return bmc.Target{URL: server.URL, System: system, Username: "admin", Password: password}
}

func open(t *testing.T, target bmc.Target) *bmc.Host {
	t.Helper()
	pool := bmc.NewPool(bmc.Options{})
	t.Cleanup(func() { must(t, pool.Close()) })
	host, err := pool.Host(target)
	must(t, err)
	return host
}

func read(t *testing.T, host *bmc.Host) bmc.Reading {
	t.Helper()
	reading, err := host.Read(t.Context())
	must(t, err)
	return reading
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func show[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}
