package controller

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/heporcloud/hepor/controller/internal/pki"
	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/protocol"
)

// maxPeerBody bounds a request between controllers. The largest holds one chunk of output.
const maxPeerBody = protocol.MiB

// peers holds the clients by which a controller calls others: as a member, and as a holder of the seal key.
type peers struct {
	members, joiners *http.Client
	keyHolder        *tls.Config

	// slots bound the pieces of output on their way to each address, so that a hung peer ties up little memory.
	slots slots
}

func newPeers(identity *pki.Controller, key *seal.Key) (*peers, error) {
	keyHolder, err := pki.ForKeyHolders(key)
	if err != nil {
		return nil, err
	}
	return &peers{members: newClient(identity.ForPeers()), joiners: newClient(keyHolder), keyHolder: keyHolder}, nil
}

func newClient(config *tls.Config) *http.Client {
	return &http.Client{Transport: &http.Transport{
		TLSClientConfig: config, DialContext: (&net.Dialer{Timeout: peerTimeout}).DialContext,
		TLSHandshakeTimeout: 2 * peerTimeout, MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute,
	}}
}

func (p *peers) close() {
	p.members.CloseIdleConnections()
	p.joiners.CloseIdleConnections()
}

// answer is the body of every reply between controllers.
type answer[T any] struct {
	Error *protocol.Error `json:"error,omitempty"`
	Value T               `json:"value"`
}

// route serves a JSON request and reply between controllers. call is its other end.
func route[Q, A any](mux *http.ServeMux, path string, serve func(context.Context, Q) (A, error)) {
	mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		var request Q
		var reply answer[A]
		err := json.NewDecoder(http.MaxBytesReader(w, r.Body, int64(maxPeerBody))).Decode(&request)
		if err == nil {
			reply.Value, err = serve(r.Context(), request)
		}
		reply.Error = toWireError(err)
		_ = json.NewEncoder(w).Encode(reply) // the caller has gone
	})
}

// call asks another controller. A refusal may come with a value.
func call[Q, A any](ctx context.Context, client *http.Client, address, path string, request Q) (A, error) {
	var reply answer[A]
	body, err := json.Marshal(request)
	if err != nil {
		return reply.Value, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+address+path, bytes.NewReader(body))
	if err != nil {
		return reply.Value, err
	}
	post.Header["Idempotency-Key"] = nil // all these calls can be repeated, as on a connection that has gone stale
	response, err := client.Do(post)
	if err != nil {
		return reply.Value, fmt.Errorf("reach the controller at %s: %w", address, errors.Unwrap(err))
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
	case response.StatusCode != http.StatusOK:
		err = fmt.Errorf("%s: %.200s", response.Status, bytes.TrimSpace(text))
	default:
		err = json.Unmarshal(text, &reply)
	}
	if err != nil {
		return reply.Value, fmt.Errorf("ask the controller at %s: %w", address, err)
	}
	if reply.Error != nil {
		return reply.Value, reply.Error
	}
	return reply.Value, nil
}

// toWireError gives an error a code. One that has none, such as that of a full disk, becomes Unavailable, which callers
// retry.
func toWireError(err error) *protocol.Error {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		return refusal.Code.Errorf("%v", err)
	} else if err != nil {
		return protocol.Unavailable.Errorf("%v", err)
	}
	return nil
}

// newKeyHolderClient returns a client that proves itself by the seal key alone, for use outside a running controller.
func newKeyHolderClient(key *seal.Key) (*http.Client, error) {
	config, err := pki.ForKeyHolders(key)
	if err != nil {
		return nil, err
	}
	return newClient(config), nil
}
