package api

import (
	"context"

	"github.com/heporcloud/hepor/controller/internal/auth"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
)

// FirstToken returns a new token for the first administrator, whom it adds. It needs the leader.
func FirstToken(ctx context.Context, replica core.Replica) (string, error) {
	secret := auth.NewSecret()
	var commands []state.Command
	if err := replica.Peek(ctx, func(st *state.State) { commands = auth.AdminCommands(&st.Access, secret) }); err != nil {
		return "", err
	}
	for _, command := range commands {
		if _, err := replica.Do(ctx, "", command); err != nil {
			return "", err
		}
	}
	return string(secret), nil
}
