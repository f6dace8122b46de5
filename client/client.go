// Package client is the Go client of Hepor's HTTP API.
//
// It owns the client file, TLS, failover between controllers and retries, and imports nothing of the controller. A
// refusal is a *protocol.Error; one with the code Unavailable means that no controller could answer.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/heporcloud/hepor/internal/backoff"

	"github.com/heporcloud/hepor/protocol"
)

// timing is how long a client waits for things.
type timing struct {
	// connect bounds one connection with its handshake. stagger is the delay before the next address is also tried.
	connect, stagger time.Duration
	// answer bounds a request beyond the time for which it asks the controller to wait.
	answer time.Duration
	// election is how long a request is retried once it has reached a controller.
	election time.Duration
	// restart is how long a request is retried if it has reached none, since a lone controller may be restarting.
	restart time.Duration
}

var defaultTiming = timing{
	connect: 5 * time.Second, stagger: 250 * time.Millisecond, answer: 8 * time.Second, election: 15 * time.Second,
	restart: 3 * time.Second,
}

// retryBackoff starts short, since another controller can usually answer at once, and stays well under an election.
var retryBackoff = backoff.Policy{First: 10 * time.Millisecond, Max: 250 * time.Millisecond}

// quietOutage is how long a Patient client retries before it reports an outage, so that an election goes unreported.
const quietOutage = 2 * time.Second

// Two causes of an error with the code Unavailable, for errors.Is.
var (
	// ErrCertificate means that no controller was reached, and that an address showed a certificate that is not valid.
	ErrCertificate = errors.New("a controller's certificate is not valid")
	// ErrNoDecision means that a controller answered, but could not decide the request. Usually there is no leader.
	ErrNoDecision = errors.New("the cluster cannot decide")
)

// Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	token       string
	controllers *controllers
	transport   *http.Transport
	timing      *timing
	// outage is set on a client that Patient returned, which retries without a time limit.
	outage func(error)
}

// New returns a client. It contacts nobody yet.
func New(config Config) (*Client, error) {
	roots, err := config.certPool()
	if err != nil {
		return nil, err
	}
	c := &Client{token: strings.TrimSpace(config.Token), timing: new(defaultTiming)}
	c.controllers = newControllers(config.Addresses, roots, c.timing)
	c.transport = &http.Transport{
		DialTLSContext: c.controllers.dial, MaxIdleConnsPerHost: 64, IdleConnTimeout: 30 * time.Second,
	}
	return c, nil
}

// Patient returns a client whose calls retry through an outage of any length, until their context ends. It calls
// outage once for each outage that lasts longer than an election does.
func (c *Client) Patient(outage func(cause error)) *Client {
	retrying := *c
	retrying.outage = outage
	return &retrying
}

// Addresses returns the configured addresses, then those of the other controllers that the cluster has named.
func (c *Client) Addresses() []string { return c.controllers.list() }

// Controllers returns the addresses of the cluster's members, as the latest answer named them.
func (c *Client) Controllers() []string { return c.controllers.members() }

// Close ends the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

type request struct {
	method, path string
	query        url.Values
	body         []byte
	// key is the idempotency key.
	key string
	// wait is how long the controller may hold the request.
	wait time.Duration
	// stream lifts the time limit once the answer has begun.
	stream bool
}

func get[T any](ctx context.Context, c *Client, path string, query url.Values) (T, error) {
	return fetch[T](ctx, c, request{method: http.MethodGet, path: path, query: query})
}

// noBody is an empty body.
type noBody struct{}

func send[T, B any](ctx context.Context, c *Client, method, path string, body B) (answer T, err error) {
	r := request{method: method, path: path}
	if _, empty := any(body).(noBody); !empty {
		r.body, err = json.Marshal(body)
		if err != nil {
			return answer, err
		}
	}
	return fetch[T](ctx, c, r)
}

func change[B any](ctx context.Context, c *Client, method, path string, body B) error {
	_, err := send[noBody](ctx, c, method, path, body)
	return err
}

func fetch[T any](ctx context.Context, c *Client, r request) (answer T, err error) {
	var text []byte
	err = c.exchange(ctx, r, func(body io.Reader) (err error) {
		text, err = io.ReadAll(body)
		return err
	})
	if err == nil && len(text) > 0 {
		err = json.Unmarshal(text, &answer)
		if err != nil {
			err = fmt.Errorf("read the controller's answer to %s: %w", r.path, err)
		}
	}
	return answer, err
}

// exchange sends a request until a controller accepts or refuses it, and passes the body of the answer to read. It
// retries after network errors and the code Unavailable, each time preferring the next controller, so the request must
// be safe to repeat. It gives up after timing.restart if no controller was reached, and otherwise after
// timing.election. A Patient client never gives up.
func (c *Client) exchange(ctx context.Context, r request, read func(io.Reader) error) error {
	began, reached, reported := time.Now(), false, false
	for range retryBackoff.Tries(ctx) {
		address, err := c.try(ctx, r, read)
		refusal, refused := errors.AsType[*protocol.Error](err)
		switch {
		case err == nil || refused && refusal.Code != protocol.Unavailable:
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case address != "":
			failure := protocol.Unavailable.Errorf("the controller at %s: %v", address, err)
			if refused {
				failure.Cause = ErrNoDecision
			}
			reached, err = true, failure
			c.controllers.avoid(address)
			c.transport.CloseIdleConnections()
		}
		switch waited := time.Since(began); {
		case c.outage != nil:
			if !reported && waited > quietOutage {
				c.outage(err)
				reported = true
			}
		case !reached && waited > c.timing.restart:
			return err
		case waited <= r.wait+c.timing.election:
		case r.method == http.MethodGet:
			return err
		default:
			return protocol.Unavailable.Errorf("%v; the change may or may not have been made", err)
		}
	}
	return ctx.Err()
}

var errNoAnswer = errors.New("it did not answer in time")

// try sends a request once, and returns the address that it went to, if any.
func (c *Client) try(ctx context.Context, r request, read func(io.Reader) error) (address string, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// The clock starts with a connection, for connecting has a limit of its own.
	limit := time.AfterFunc(time.Hour, func() { cancel(errNoAnswer) })
	defer limit.Stop()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		address = addressOf(info.Conn)
		limit.Reset(r.wait + c.timing.answer)
	}})
	outgoing, err := c.prepare(ctx, r)
	if err != nil {
		return "", protocol.Invalid.Errorf("%v", err)
	}
	response, err := c.transport.RoundTrip(outgoing)
	if err != nil {
		return address, err
	}
	defer response.Body.Close()
	c.controllers.learn(response.Header.Get(protocol.ControllersHeader))
	if response.StatusCode >= http.StatusMultipleChoices {
		return address, errorFromResponse(response)
	}
	if r.stream {
		limit.Stop()
	}
	return address, read(response.Body)
}

func (c *Client) prepare(ctx context.Context, r request) (*http.Request, error) {
	target := "https://" + protocol.ServerName + r.path + "?" + r.query.Encode()
	if r.wait > 0 {
		target += "&wait_s=" + strconv.FormatFloat(r.wait.Seconds(), 'f', -1, 64)
	}
	outgoing, err := http.NewRequestWithContext(ctx, r.method, target, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	outgoing.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		outgoing.Header.Set("Authorization", "Bearer "+c.token)
	}
	if r.key != "" {
		outgoing.Header.Set(protocol.IdempotencyHeader, r.key)
	}
	return outgoing, nil
}

func errorFromResponse(response *http.Response) *protocol.Error {
	var refusal protocol.Error
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&refusal) == nil && refusal.Code != "" {
		return &refusal
	}
	if response.StatusCode > http.StatusInternalServerError {
		return protocol.Unavailable.Errorf("it answered %s", response.Status)
	}
	return protocol.Internal.Errorf("the controller answered %s", response.Status)
}

// parameters returns a query of the pairs whose value is not empty.
func parameters(pairs map[string]string) url.Values {
	query := url.Values{}
	for name, value := range pairs {
		if value != "" {
			query.Set(name, value)
		}
	}
	return query
}

// number writes a parameter for which zero means that it is left out.
func number[T ~int | ~int64 | ~uint64](n T) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("%d", n)
}

func timeParameter(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}
