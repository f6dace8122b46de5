package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/account"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

const (
	loginsAtOnce  = 4
	loginDeadline = 10 * time.Second
)

// loginService is the socket of "hepor login" and its accountChecker, which exist only while the leader wants them.
type loginService struct {
	stop func()
}

func (a *agent) serveLogin(ctx context.Context, wanted bool) {
	if running := a.login.stop != nil; wanted == running {
		return
	} else if running {
		a.login.stop()
		a.login.stop = nil
		return
	}
	listener, err := listenToAll(a.config.LoginSocket)
	if err != nil {
		a.config.Log.Error(`cannot serve "hepor login"`, "error", err)
		return
	}
	keep := context.AfterFunc(ctx, func() { _ = listener.Close() })
	checking, stopChecking := context.WithCancel(ctx)
	a.login.stop = func() {
		keep()
		stopChecking()
		_ = listener.Close()
	}
	checker := &accountChecker{bus: a.bus}
	a.background.Go(func() { checker.run(checking) })
	for range loginsAtOnce {
		a.background.Go(func() {
			for {
				conn, err := listener.AcceptUnix()
				if errors.Is(err, net.ErrClosed) {
					return
				} else if err != nil {
					pause(ctx, time.Second)
					continue
				}
				a.answerLogin(ctx, conn, checker)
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

// answerLogin reads nothing from the peer: the kernel says who that is.
func (a *agent) answerLogin(ctx context.Context, conn *net.UnixConn, checker *accountChecker) {
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, loginDeadline)
	defer cancel()
	reply := &wire.LoginReply{}
	if who, err := checker.identify(ctx, conn); err != nil {
		reply.Error = protocol.Unauthenticated.Errorf("find out who you are: %v", err)
	} else if reply, err = request(ctx, a.bus, wire.TopicLogin, who,
		func(reply *wire.LoginReply) bool { return !passing(reply.Error) }); err != nil {
		reply = &wire.LoginReply{Error: protocol.Unavailable.Errorf("no controller answers this host; try again later")}
	} else if id := a.bus.credentials.current(); reply.Error == nil {
		if reply.CA = cmp.Or(reply.CA, id.CA); len(reply.Controllers) == 0 {
			reply.Controllers = id.Controllers
		}
	}
	_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
	_ = json.NewEncoder(conn).Encode(reply) // The peer may have left.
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
