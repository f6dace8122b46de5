// Package docker makes the few calls to the Docker Engine API that the agent needs. It knows nothing of attempts.
//
// It speaks HTTP itself because merely linking the moby client makes every agent, shim and monitor about 1.5 MiB larger
// in memory, also on hosts without Docker.
package docker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
)

const (
	defaultSocket = "/var/run/docker.sock"
	// newestVersion is the API that these calls are written for. An older engine is spoken to in its own.
	newestVersion = "1.44"
)

// Engine is a Docker engine on this host.
type Engine struct {
	// Socket defaults to /var/run/docker.sock.
	Socket string `json:"socket,omitempty"`
}

// SocketPath returns where the engine listens.
func (e Engine) SocketPath() string { return cmp.Or(e.Socket, defaultSocket) }

// Refusal is an engine's answer to a call that it could not or would not carry out.
type Refusal struct {
	Status  int
	Message string `json:"message"`
}

func (r *Refusal) Error() string { return fmt.Sprintf("%.500s", r.Message) }

func refused(err error, status int) bool {
	refusal, answered := errors.AsType[*Refusal](err)
	return answered && refusal.Status == status
}

// Ping returns why the engine cannot be used.
func (e Engine) Ping(ctx context.Context) error {
	_, err := e.version(ctx)
	return err
}

func (e Engine) version(ctx context.Context) (string, error) {
	response, err := e.exchange(ctx, http.MethodGet, "/_ping", nil)
	if err != nil {
		return "", err
	}
	return min(cmp.Or(response.Header.Get("Api-Version"), newestVersion), newestVersion), response.Body.Close()
}

// open returns the body of the answer. It asks for the version each time, as the engine may have been upgraded.
func (e Engine) open(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	version, err := e.version(ctx)
	if err != nil {
		return nil, err
	}
	response, err := e.exchange(ctx, method, "/v"+version+path, body)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

func (e Engine) exchange(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://docker"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	transport := http.Transport{DisableKeepAlives: true, DisableCompression: true}
	transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", e.SocketPath())
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("reach Docker: %w", err)
	}
	if response.StatusCode < http.StatusBadRequest {
		return response, nil
	}
	defer response.Body.Close()
	refusal := &Refusal{Message: "Docker answered " + response.Status}
	_ = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(refusal) // The status must do otherwise.
	refusal.Status, refusal.Message = response.StatusCode, strings.TrimSpace(refusal.Message)
	return nil, refusal
}

// do makes a call and discards the response.
func (e Engine) do(ctx context.Context, method, path string, body []byte) error {
	answer, err := e.open(ctx, method, path, body)
	if err != nil {
		return err
	}
	return answer.Close()
}

func call[Answer any](ctx context.Context, e Engine, method, path string) (answer Answer, err error) {
	body, err := e.open(ctx, method, path, nil)
	if err != nil {
		return answer, err
	}
	defer body.Close()
	return answer, json.NewDecoder(body).Decode(&answer)
}
