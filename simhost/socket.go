package simhost

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
)

const (
	socketFile = "simhost.sock"
	maxChange  = 64 << 10
)

// atSocket calls use with a short path to the socket in dir, because a socket's own path cannot exceed 107 bytes.
func atSocket[T any](dir string, use func(*net.UnixAddr) (T, error)) (T, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return *new(T), err
	}
	defer folder.Close()
	return use(&net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), socketFile)})
}

// serveFaults takes changes on a Unix socket that only the site's own user can open.
func (s *Site) serveFaults() error {
	path := filepath.Join(s.config.Dir, socketFile)
	if err := remove(path); err != nil {
		return err
	}
	listener, err := atSocket(s.config.Dir, func(address *net.UnixAddr) (*net.UnixListener, error) {
		return net.ListenUnix("unix", address)
	})
	if err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false) // The short path is no longer valid.
	if err := os.Chmod(path, 0o600); err != nil {
		return errors.Join(err, listener.Close())
	}
	status := func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(s.status()) // It fails only if the client has left.
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /hosts", status)
	mux.HandleFunc("POST /hosts", func(w http.ResponseWriter, r *http.Request) {
		var change Change
		err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxChange)).Decode(&change)
		if err == nil {
			err = s.apply(change)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		status(w, r)
	})
	s.serve(listener, mux)
	s.closers = append(s.closers, func() error { return remove(path) })
	return nil
}

// Status returns the hosts of the site that is running in dir.
func Status(ctx context.Context, dir string) ([]HostStatus, error) {
	return call(ctx, dir, http.MethodGet, nil)
}

// Apply makes a change to the site that is running in dir, and returns its hosts.
func Apply(ctx context.Context, dir string, change Change) ([]HostStatus, error) {
	body, err := json.Marshal(change)
	if err != nil {
		return nil, err
	}
	return call(ctx, dir, http.MethodPost, body)
}

func call(ctx context.Context, dir, method string, body []byte) ([]HostStatus, error) {
	conn, err := atSocket(dir, func(address *net.UnixAddr) (*net.UnixConn, error) {
		return net.DialUnix("unix", nil, address)
	})
	if cause, ok := errors.AsType[*os.SyscallError](err); ok {
		err = cause.Err
	}
	if err != nil {
		return nil, fmt.Errorf(`reach the emulated hosts in %s: %w; name the folder of a running "hepor dev" or `+
			`"hepor simhost" with --dir`, dir, err)
	}
	defer conn.Close()
	request, err := http.NewRequestWithContext(ctx, method, "http://simhost/hosts", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("ask the emulated hosts in %s: %w", dir, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		message, _ := io.ReadAll(response.Body) // Part of a message is better than none.
		return nil, errors.New(string(bytes.TrimSpace(message)))
	}
	var hosts []HostStatus
	err = json.NewDecoder(response.Body).Decode(&hosts)
	return hosts, err
}
