package access

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

func newLoginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login",
		Short: "Get a client file, on a login host",
		Long: "Login asks this host's agent for a token. The kernel tells the agent who you are, so there is no password.\n" +
			"The token lasts 30 days, and goes into your client file.",
		Example: "  hepor login",
		Args:    cobra.NoArgs,
	}
	socket := cmd.Flags().String("socket", wire.LoginSocket, "the agent's socket")
	force := cmd.Flags().Bool("force", false, "replace a client file whose token no login could give back")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		path, err := client.DefaultPath()
		if err != nil {
			return err
		}
		reply, err := askAgent(cmd.Context(), *socket)
		if err != nil {
			return fmt.Errorf("log in: %w", err)
		}
		config := client.Config{CA: reply.CA, Token: reply.Token}
		for _, controller := range reply.Controllers {
			config.Addresses = append(config.Addresses, controller.API)
		}
		if !*force && holdsAnotherUser(cmd.Context(), path, config, reply.User) {
			return fmt.Errorf("%s may be the client file of another user or cluster; set %s to a new file, or give --force",
				path, client.ConfigVariable)
		}
		if old, err := client.Load(path); err == nil {
			config.Name, config.Scratch, config.Clusters = old.Name, old.Scratch, old.Clusters
		}
		if err := config.Save(path); err != nil {
			return err
		}
		console.Progress(cmd, "logged in as %s; wrote %s", reply.User, path)
		return nil
	}
	return cmd
}

func askAgent(ctx context.Context, socket string) (reply wire.LoginReply, err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if errors.Is(err, fs.ErrNotExist) {
		return reply, fmt.Errorf(`this is not a login host, for there is no %s; an administrator makes it one with `+
			`"hepor host set NAME --login"`, socket)
	} else if err != nil {
		return reply, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(20 * time.Second)); err != nil {
		return reply, err
	}
	if err := json.NewDecoder(io.LimitReader(conn, 1<<20)).Decode(&reply); err != nil {
		return reply, fmt.Errorf("read the agent's answer: %w", err)
	}
	if reply.Error != nil {
		return reply, reply.Error
	}
	return reply, nil
}

// holdsAnotherUser keeps a login from overwriting, say, the only copy of the first administrator's token.
func holdsAnotherUser(ctx context.Context, path string, fresh client.Config, user protocol.UserName) bool {
	old, err := client.Load(path)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	if old.CA != fresh.CA {
		return true
	}
	old.Addresses = fresh.Addresses
	c, err := client.New(old)
	if err != nil {
		return true
	}
	me, err := c.Me(ctx)
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		return refusal.Code != protocol.Unauthenticated
	}
	return me.Name != user
}
