package api

import (
	"context"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// peekForLoginHost runs peek if the host's word on accounts counts. Any agent may ask, and must not be able to fill the
// log or to list the users.
func (s *Server) peekForLoginHost(ctx context.Context, host protocol.HostName, peek func(*state.State)) error {
	if err := s.rates.take("the host "+string(host), &s.limits); err != nil {
		return err
	}
	var refused *protocol.Error
	err := s.core.Peek(ctx, func(st *state.State) {
		if refused = st.CheckLoginHost(host); refused == nil {
			peek(st)
		}
	})
	if err == nil && refused != nil {
		return refused
	}
	return err
}

// Accounts answers wire.TopicAccounts on the leader.
func (s *Server) Accounts(ctx context.Context, host protocol.HostName, query wire.AccountsQuery,
) (page wire.AccountsPage) {
	err := s.peekForLoginHost(ctx, host, func(st *state.State) {
		page = st.Access.AccountsPage(query.After, state.At(0, time.Now()))
	})
	if err != nil {
		return wire.AccountsPage{Error: (*protocol.Error)(s.refusal(err))}
	}
	return page
}

// CheckAccounts answers wire.TopicAccountsReport on the leader.
func (s *Server) CheckAccounts(ctx context.Context, host protocol.HostName, report wire.AccountsReport,
) (ack wire.AccountsAck) {
	check, news := &state.CheckAccounts{Host: host, Report: report}, false
	err := s.peekForLoginHost(ctx, host, func(st *state.State) { news = check.Trim(st, state.At(0, time.Now())) })
	if err == nil && news {
		_, err = s.core.Do(ctx, "", check)
	}
	if err != nil {
		ack.Error = (*protocol.Error)(s.refusal(err))
	}
	return ack
}
