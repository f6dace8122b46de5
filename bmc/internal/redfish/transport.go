package redfish

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/heporcloud/hepor/bmc/internal/driver"
)

const (
	maxBody      = 4 << 20
	maxRedirects = 3
	// idleConnection is short, because BMCs drop idle connections and a POST that meets such a drop is not repeated.
	idleConnection = 10 * time.Second
)

// transport lies beneath gofish and gives it what it lacks: a context and a deadline for each request, a bound on
// answers, reused connections, and the promise that no link or redirect leads to another host.
type transport struct {
	origin      *url.URL
	timeout     time.Duration
	base        *http.Transport
	certificate atomic.Pointer[driver.Fingerprint]

	// The request in progress is sent under these.
	ctx       context.Context //nolint:containedctx // gofish takes one context for its whole life.
	authorize func(*http.Request)

	// mockup is set for a file server that holds each resource as index.json in a folder, DMTF's mockup layout.
	mockup bool
}

func newTransport(config driver.Config) *transport {
	t := &transport{origin: config.URL, timeout: config.Timeout}
	remember := func(f driver.Fingerprint) { t.certificate.Store(&f) }
	t.base = &http.Transport{
		TLSClientConfig:     config.Trust.TLSConfig(config.URL.Hostname(), remember),
		TLSHandshakeTimeout: config.Timeout,
		IdleConnTimeout:     idleConnection,
	}
	return t
}

func (t *transport) client() *http.Client {
	return &http.Client{Transport: t, CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		// A POST that a redirect turned into a GET would look like a reset that worked.
		if len(earlier) > maxRedirects || next.Method != earlier[0].Method {
			return http.ErrUseLastResponse
		}
		return nil
	}}
}

func (t *transport) RoundTrip(original *http.Request) (*http.Response, error) {
	if !t.owns(original.URL) {
		return nil, fmt.Errorf("the BMC redirects to %q; if that is right, use it as the URL",
			original.URL.Scheme+"://"+original.URL.Host)
	}
	ctx, cancel := context.WithTimeout(t.ctx, t.timeout)
	defer cancel()
	request := original.Clone(ctx)
	request.Close = false
	request.Header.Set("OData-Version", "4.0")
	t.authorize(request)
	response, err := t.exchange(request)
	if err == nil && !t.mockup && isFolderListing(request, response) {
		t.mockup = true
		return t.exchange(request)
	}
	return response, err
}

func (t *transport) owns(u *url.URL) bool {
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme == t.origin.Scheme &&
		strings.EqualFold(strings.TrimSuffix(u.Host, defaultPort), strings.TrimSuffix(t.origin.Host, defaultPort))
}

// exchange returns a response whose body is already in memory.
func (t *transport) exchange(request *http.Request) (*http.Response, error) {
	if t.mockup && request.Method == http.MethodGet {
		request = request.Clone(request.Context())
		request.URL.Path = path.Join(request.URL.Path, "index.json")
	}
	response, err := t.base.RoundTrip(request)
	if err != nil {
		return nil, t.unreachable(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBody+1))
	if err != nil {
		return nil, t.unreachable(err)
	}
	if len(body) > maxBody {
		return nil, fmt.Errorf("the answer for %q is larger than %d MiB", request.URL.Path, maxBody>>20)
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

func (t *transport) unreachable(err error) error {
	switch {
	case errors.Is(err, driver.ErrUntrusted):
		return err
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%w: it did not answer in time", driver.ErrUnreachable)
	default:
		return fmt.Errorf("%w: %w", driver.ErrUnreachable, err)
	}
}

func isFolderListing(request *http.Request, response *http.Response) bool {
	if request.URL.Path != "/redfish/v1/" || !strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		return false
	}
	page, _ := io.ReadAll(response.Body) // from memory
	response.Body = io.NopCloser(bytes.NewReader(page))
	return bytes.Contains(page, []byte(`href="index.json"`))
}
