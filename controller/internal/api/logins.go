package api

import (
	"context"
	"time"

	"github.com/heporcloud/hepor/controller/internal/auth"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// loginLifetime is how long the token of "hepor login" lasts.
const loginLifetime = protocol.Duration(30 * 24 * time.Hour)

// Logins answers the requests that the agents of login hosts make over the bus. It needs the leader.
type Logins struct {
	core  core.Core
	rates *callerRates
	errs  errorWriter
}

// peekForLoginHost runs peek if the host is a login host and within its rate limit. Any agent may ask, and the others
// must not be able to fill the log or to list the users.
func (l *Logins) peekForLoginHost(ctx context.Context, host protocol.HostName, peek func(*state.State)) error {
	if err := l.rates.take("the host " + string(host)); err != nil {
		return err
	}
	var refused *protocol.Error
	err := l.core.Peek(ctx, func(st *state.State) {
		refused = st.CheckLoginHost(host)
		if refused == nil {
			peek(st)
		}
	})
	if err == nil && refused != nil {
		return refused
	}
	return err
}

// Accounts answers wire.TopicAccounts on the leader.
func (l *Logins) Accounts(ctx context.Context, host protocol.HostName, query wire.AccountsQuery,
) (page wire.AccountsPage) {
	err := l.peekForLoginHost(ctx, host, func(st *state.State) {
		page = st.Access.AccountsPage(query.After, state.At(0, time.Now()))
	})
	if err != nil {
		return wire.AccountsPage{Error: (*protocol.Error)(l.errs.refusal(err))}
	}
	return page
}

// CheckAccounts answers wire.TopicAccountsReport on the leader.
func (l *Logins) CheckAccounts(ctx context.Context, host protocol.HostName, report wire.AccountsReport,
) (ack wire.AccountsAck) {
	check, changed := &state.CheckAccounts{Host: host, Report: report}, false
	err := l.peekForLoginHost(ctx, host, func(st *state.State) { changed = check.Trim(st, state.At(0, time.Now())) })
	if err == nil && changed {
		_, err = l.core.Do(ctx, "", check)
	}
	if err != nil {
		ack.Error = (*protocol.Error)(l.errs.refusal(err))
	}
	return ack
}

// Login answers wire.TopicLogin on the leader. The bus has established which host is asking, and nothing else.
func (l *Logins) Login(ctx context.Context, host protocol.HostName, who wire.LoginRequest) wire.LoginReply {
	reply, err := l.logIn(ctx, host, who)
	if err != nil {
		return wire.LoginReply{Error: (*protocol.Error)(l.errs.refusal(err))}
	}
	return reply
}

func (l *Logins) logIn(ctx context.Context, host protocol.HostName, who wire.LoginRequest,
) (reply wire.LoginReply, err error) {
	secret := auth.NewSecret()
	login := &state.LogIn{Host: host, Who: who, Hash: secret.Hash(), Lifetime: loginLifetime}
	var refused *protocol.Error
	if err := l.peekForLoginHost(ctx, host, func(st *state.State) { refused = login.Check(st) }); err != nil {
		return reply, err
	} else if refused != nil {
		return reply, refused
	}
	if err := checkNameReuse(ctx, l.core, protocol.UserName(who.Account)); err != nil {
		return reply, err
	}
	if _, err := l.core.Do(ctx, protocol.UserName(who.Account), login); err != nil {
		return reply, err
	}
	var token state.Token
	err = l.core.Peek(ctx, func(st *state.State) {
		token, _ = st.Access.Token(secret.Hash())
		reply.Controllers = st.Cluster.Endpoints()
	})
	if err == nil && token.User == "" {
		err = protocol.Forbidden.Errorf("%s may not use this cluster; ask an administrator", who.Account)
	}
	reply.User, reply.Token, reply.CA = token.User, string(secret), l.core.CA()
	return reply, err
}
