package docker

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
)

// Feed copies stdin in the background to a container that was made with OpenStdin and StdinOnce, and then closes the
// container's. It needs a connection of its own, since the end is told by closing one direction of that.
func (c Container) Feed(ctx context.Context, stdin io.Reader) error {
	version, err := c.Engine.version(ctx)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost,
		"http://docker/v"+version+c.path("/attach?stream=1&stdin=1"), nil)
	if err != nil {
		return err
	}
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", "tcp")
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: cmp.Or(c.Engine.Socket, defaultSocket)})
	if err != nil {
		return fmt.Errorf("reach Docker: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })() // The handshake then fails.
	if err := upgrade(conn, request); err != nil {
		return errors.Join(fmt.Errorf("attach stdin: %w", err), conn.Close())
	}
	go func() {
		defer conn.Close()
		_, _ = io.Copy(conn, stdin) // The container may end first.
		_ = conn.CloseWrite()
		_, _ = io.Copy(io.Discard, conn)
	}()
	return nil
}

func upgrade(conn net.Conn, request *http.Request) error {
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusSwitchingProtocols {
		return fmt.Errorf("the engine answered %s", response.Status)
	}
	return response.Body.Close()
}
