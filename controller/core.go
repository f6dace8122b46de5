package controller

import (
	"context"
	"io"

	"github.com/heporcloud/hepor/controller/internal/backup"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/internal/loop"
	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// The methods in this file are those of core.Core, which states their contracts.

// confirmed returns the present term, once a majority has said that it is not over.
func (n *node) confirmed(ctx context.Context) (*term, error) {
	t := n.term.Load()
	if t == nil {
		return nil, loop.NotLeader()
	}
	return t, t.Confirm(ctx)
}

func (n *node) Do(ctx context.Context, by protocol.UserName, command state.Command) (state.Outcome, error) {
	t := n.term.Load()
	if t == nil {
		return state.Outcome{}, loop.NotLeader()
	}
	return t.Do(ctx, by, command)
}

func (n *node) Read(ctx context.Context, read func(core.View)) error {
	t, err := n.confirmed(ctx)
	if err != nil {
		return err
	}
	return t.Read(ctx, read)
}

func (n *node) Peek(ctx context.Context, read func(*state.State)) error {
	return n.loop.Peek(ctx, read)
}

func (n *node) Changed() <-chan struct{} { return n.changes.next() }

func (n *node) ReadOutput(ctx context.Context, id core.OutputID, offset, limit protocol.Bytes) ([]byte, error) {
	data, err := n.replicas.Read(ctx, id, offset, limit)
	if err != nil {
		return nil, onTheWire(err)
	}
	return data, nil
}

func (n *node) Key() *seal.Key { return n.key }

func (n *node) CA() string { return n.folder.identity.Charter.CA }

func (n *node) Fingerprint() string { return n.authority.Fingerprint() }

func (n *node) SignAgent(host protocol.HostName, csr string) (certificate, key string, err error) {
	return n.authority.SignAgent(host, csr, n.config.AgentCertificate.Std())
}

func (n *node) CheckControl(control protocol.PowerControl) error { return n.board.Check(control) }

func (n *node) Fit(ctx context.Context, host protocol.HostName) (core.Fit, error) {
	t, err := n.confirmed(ctx)
	if err != nil {
		return core.Fit{}, err
	}
	var fit func(context.Context) (core.Fit, error)
	if err := t.Read(ctx, func(core.View) { fit = t.Fitter(host) }); err != nil {
		return core.Fit{}, err
	}
	return fit(ctx)
}

func (n *node) Backup(ctx context.Context, to io.Writer) error {
	t, err := n.confirmed(ctx)
	if err != nil {
		return err
	}
	image, err := t.Image(ctx)
	if err != nil {
		return err
	}
	defer image.Close()
	return backup.Write(to, n.key, image)
}
