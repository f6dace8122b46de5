package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/account"
	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

const (
	loginWorkers  = 4
	loginDeadline = 10 * time.Second
)

// loginService is the socket of "hepor login" and its accountChecker, which exist only while the leader wants them.
type loginService struct {
	socket string
	bus    *bus
	loop   *eventLoop
	log    *slog.Logger
	// stop is nil while the service is off.
	stop func()
}

// setEnabled starts or stops the service. It runs on the loop.
func (l *loginService) setEnabled(ctx context.Context, enabled bool) {
	switch running := l.stop != nil; {
	case enabled && !running:
		l.start(ctx)
	case !enabled && running:
		l.stop()
		l.stop = nil
	}
}

func (l *loginService) start(ctx context.Context) {
	listener, err := listenToAll(l.socket)
	if err != nil {
		l.log.Error(`cannot serve "hepor login"`, "error", err)
		return
	}
	cancelClose := context.AfterFunc(ctx, func() { _ = listener.Close() })
	checking, stopChecking := context.WithCancel(ctx)
	l.stop = func() {
		cancelClose()
		stopChecking()
		_ = listener.Close()
	}
	checker := &accountChecker{bus: l.bus}
	l.loop.background.Go(func() { checker.run(checking) })
	for range loginWorkers {
		l.loop.background.Go(func() {
			for {
				conn, err := listener.AcceptUnix()
				if errors.Is(err, net.ErrClosed) {
					return
				} else if err != nil {
					backoff.Sleep(ctx, time.Second)
					continue
				}
				l.answer(ctx, conn, checker)
			}
		})
	}
}

func listenToAll(path string) (*net.UnixListener, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	if old, err := os.Lstat(path); err == nil && old.Mode().Type() == os.ModeSocket {
		_ = os.Remove(path) // A killed agent left it. If it stays, listening says so.
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o666); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// answer reads nothing from the peer: the kernel says who that is.
func (l *loginService) answer(ctx context.Context, conn *net.UnixConn, checker *accountChecker) {
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, loginDeadline)
	defer cancel()
	reply := l.logIn(ctx, conn, checker)
	_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
	_ = json.NewEncoder(conn).Encode(reply) // The peer may have left.
}

func (l *loginService) logIn(ctx context.Context, conn *net.UnixConn, checker *accountChecker) *wire.LoginReply {
	who, err := checker.identify(ctx, conn)
	if err != nil {
		return &wire.LoginReply{Error: protocol.Unauthenticated.Errorf("find out who you are: %v", err)}
	}
	reply, err := request(ctx, l.bus, wire.TopicLogin, who,
		func(reply *wire.LoginReply) bool { return !isTransient(reply.Error) })
	if err != nil {
		return &wire.LoginReply{Error: protocol.Unavailable.Errorf("no controller answers this host; try again later")}
	}
	if id := l.bus.credentials.current(); reply.Error == nil {
		reply.CA = cmp.Or(reply.CA, id.CA)
		if len(reply.Controllers) == 0 {
			reply.Controllers = id.Controllers
		}
	}
	return reply
}

func (c *accountChecker) identify(ctx context.Context, conn *net.UnixConn) (who wire.LoginRequest, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return who, err
	}
	var peer *unix.Ucred
	var refused error
	err = raw.Control(func(fd uintptr) {
		peer, refused = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	if err = cmp.Or(err, refused); err != nil {
		return who, err
	}
	owner, err := account.ByID(ctx, peer.Uid)
	if err != nil {
		return who, err
	}
	return c.describe(ctx, account.ReadFiles(), owner)
}
