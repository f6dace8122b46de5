package api

import (
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// maintenanceHandler plans maintenance windows.
type maintenanceHandler struct {
	core core.Replica
}

func (h *maintenanceHandler) routes(r *router) {
	route(r, "GET /v1/maintenance", protocol.RoleViewer, "listing maintenance windows", h.listWindows)
	route(r, "POST /v1/maintenance", protocol.RoleAdmin, "planning maintenance", h.addWindow)
	route(r, "DELETE /v1/maintenance/{id}", protocol.RoleAdmin, "removing a maintenance window", h.removeWindow)
}

func (h *maintenanceHandler) listWindows(c call, _ *struct{}) (*body[[]protocol.MaintenanceWindow], error) {
	windows := []protocol.MaintenanceWindow{}
	err := h.core.Peek(c, func(st *state.State) {
		for _, window := range st.Windows {
			if window.Until.After(time.Now()) {
				windows = append(windows, window)
			}
		}
	})
	return answer(windows, err)
}

func (h *maintenanceHandler) addWindow(c call, in *body[protocol.MaintenanceWindow],
) (*body[[]protocol.MaintenanceWindow], error) {
	if len(in.Body.Cause) > maxCauseBytes {
		return nil, protocol.TooLarge.Errorf("the cause is over the limit of %d bytes", maxCauseBytes)
	}
	if _, err := h.core.Do(c, c.Name, &state.AddWindow{Window: in.Body}); err != nil {
		return nil, err
	}
	return h.listWindows(c, nil)
}

type windowPath struct {
	ID int `path:"id"`
}

func (h *maintenanceHandler) removeWindow(c call, in *windowPath) (*body[[]protocol.MaintenanceWindow], error) {
	if _, err := h.core.Do(c, c.Name, &state.RemoveWindow{ID: in.ID}); err != nil {
		return nil, err
	}
	return h.listWindows(c, nil)
}
