package api

import (
	"cmp"
	"context"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// userHandler manages users and the roles of groups.
type userHandler struct {
	core core.Core
}

func (h *userHandler) routes(r *router) {
	route(r, "GET /v1/me", protocol.RoleViewer, "reading one's own user",
		func(c call, _ *struct{}) (*body[protocol.User], error) { return answer(c.User, nil) })
	route(r, "GET /v1/users", protocol.RoleAdmin, "listing users", h.listUsers)
	route(r, "POST /v1/users", protocol.RoleAdmin, "adding a user", h.addUser)
	route(r, "PUT /v1/users/{name}", protocol.RoleAdmin, "changing a user", h.setUser)
	route(r, "DELETE /v1/users/{name}", protocol.RoleAdmin, "removing a user",
		func(c call, in *userInput) (*struct{}, error) {
			return nil, h.changeUser(c, in.Name, &state.RemoveUser{User: in.Name})
		})
	route(r, "GET /v1/groups", protocol.RoleAdmin, "listing the roles of groups", h.listGroups)
	route(r, "POST /v1/groups", protocol.RoleAdmin, "setting a group's role", h.setGroupRole)
}

type userInput struct {
	Name protocol.UserName `path:"name"`
}

type setUserInput struct {
	Name protocol.UserName `path:"name"`
	Body protocol.User
}

func (h *userHandler) addUser(c call, in *body[protocol.User]) (*struct{}, error) {
	if err := c.RequireLasting("adding a user"); err != nil {
		return nil, err
	}
	if err := checkNameReuse(c, h.core, in.Body.Name); err != nil {
		return nil, err
	}
	return commit(c, h.core, &state.SetUser{User: in.Body, New: true})
}

func (h *userHandler) setUser(c call, in *setUserInput) (*struct{}, error) {
	user := in.Body
	user.Name = cmp.Or(user.Name, in.Name)
	if user.Name != in.Name {
		return nil, protocol.Invalid.Errorf("a user cannot be renamed")
	}
	var refused error
	err := h.core.Peek(c, func(st *state.State) {
		if old, known := st.Access.User(user.Name); !known || grants(showUser(&st.Access, old), user) {
			refused = c.RequireLasting("giving a user a role, an account or root")
		}
	})
	if err := cmp.Or(err, refused, checkNameReuse(c, h.core, user.Name)); err != nil {
		return nil, err
	}
	return nil, h.changeUser(c, user.Name, &state.SetUser{User: user})
}

// grants reports whether a change gives a user any more access. That includes making a role from a group permanent.
func grants(old, next protocol.User) bool {
	shutOut := next.Role == protocol.RoleNone && !next.FollowsGroups
	return !old.Role.Includes(next.Role) || old.FollowsGroups != next.FollowsGroups && !shutOut ||
		next.Account != old.Account || next.Root && !old.Root || next.UID != 0 && next.UID != old.UID
}

// changeUser commits a command that may take rights from a user. In Format1 Apply would still start the user's jobs,
// so they are held as an administrator would hold them.
func (h *userHandler) changeUser(c call, name protocol.UserName, command state.Command) error {
	if _, err := commit(c, h.core, command); err != nil {
		return err
	}
	var revoked []protocol.JobID
	err := h.core.Peek(c, func(st *state.State) {
		if st.Format() >= state.Format2 {
			return
		}
		for _, job := range st.JobsInOrder() {
			if job.Owner == name && !job.AdminHold && st.Access.Revocation(&job.Submission) != "" {
				revoked = append(revoked, job.ID)
			}
		}
	})
	for _, id := range revoked {
		hold := &state.Update{Job: id, JobUpdate: protocol.JobUpdate{Hold: new(true)}, Admin: true}
		if outcome, err := h.core.Do(context.WithoutCancel(c), c.Name, hold); err != nil && outcome.Err == nil {
			return err // a refusal means that the job has ended
		}
	}
	return err
}

func showUser(access *state.Access, user protocol.User) protocol.User {
	if account := access.Accounts[user.Name]; !account.Missing {
		user.UID = account.UID
	}
	return user
}

func (h *userHandler) listUsers(c call, _ *struct{}) (*body[[]protocol.User], error) {
	users := []protocol.User{}
	err := h.core.Peek(c, func(st *state.State) {
		for _, user := range st.Access.Users {
			users = append(users, showUser(&st.Access, user))
		}
	})
	return answer(users, err)
}

func (h *userHandler) listGroups(c call, _ *struct{}) (*body[[]protocol.GroupRole], error) {
	rules := []protocol.GroupRole{}
	err := h.core.Peek(c, func(st *state.State) { rules = append(rules, st.Access.Groups...) })
	return answer(rules, err)
}

func (h *userHandler) setGroupRole(c call, in *body[protocol.GroupRole]) (*struct{}, error) {
	if err := c.RequireLasting("changing the role of a group"); err != nil {
		return nil, err
	}
	return commit(c, h.core, &state.SetGroupRole{Rule: in.Body})
}
