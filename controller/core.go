package controller

import (
	"context"
	"io"

	"github.com/heporcloud/hepor/controller/internal/backup"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/internal/power"
	"github.com/heporcloud/hepor/protocol"
)

// controllerCore is what the HTTP API sees of a controller. It implements core.Core from its parts.
type controllerCore struct {
	*replica
	*membership
	*credentials
	*outputService
	core.History

	switches *power.Switches
}

// CheckControl implements core.Core.
func (c *controllerCore) CheckControl(control protocol.PowerControl) error {
	return c.switches.Check(control)
}

// Backup implements core.Core.
func (c *controllerCore) Backup(ctx context.Context, to io.Writer) error {
	t, err := c.confirmed(ctx)
	if err != nil {
		return err
	}
	image, err := t.Image(ctx)
	if err != nil {
		return err
	}
	defer image.Close()
	return backup.Write(to, c.key, image)
}
