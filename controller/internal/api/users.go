package api

import (
	"cmp"
	"context"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func (s *Server) routeUsers() {
	route(s, "GET /v1/me", protocol.RoleViewer, "reading one's own user",
		func(c call, _ *struct{}) (*body[protocol.User], error) { return answer(c.User, nil) })
	route(s, "GET /v1/users", protocol.RoleAdmin, "listing users", s.listUsers)
	route(s, "POST /v1/users", protocol.RoleAdmin, "adding a user", s.addUser)
	route(s, "PUT /v1/users/{name}", protocol.RoleAdmin, "changing a user", s.setUser)
	route(s, "DELETE /v1/users/{name}", protocol.RoleAdmin, "removing a user",
		func(c call, in *userInput) (*struct{}, error) {
			return nil, s.changeUser(c, in.Name, &state.RemoveUser{User: in.Name})
		})
	route(s, "GET /v1/groups", protocol.RoleAdmin, "listing the roles of groups", s.listGroups)
	route(s, "POST /v1/groups", protocol.RoleAdmin, "setting a group's role", s.setGroupRole)
}

type userInput struct {
	Name protocol.UserName `path:"name"`
}

type setUserInput struct {
	Name protocol.UserName `path:"name"`
	Body protocol.User
}

func (s *Server) addUser(c call, in *body[protocol.User]) (*struct{}, error) {
	if err := c.RequireLasting("adding a user"); err != nil {
		return nil, err
	}
	return s.do(c, &state.SetUser{User: in.Body, New: true})
}

func (s *Server) setUser(c call, in *setUserInput) (*struct{}, error) {
	user := in.Body
	if user.Name = cmp.Or(user.Name, in.Name); user.Name != in.Name {
		return nil, protocol.Invalid.Errorf("a user cannot be renamed")
	}
	var refused error
	err := s.core.Peek(c, func(st *state.State) {
		if old, known := st.Access.User(user.Name); !known || grants(showUser(&st.Access, old), user) {
			refused = c.RequireLasting("giving a user a role, an account or root")
		}
	})
	if err := cmp.Or(err, refused); err != nil {
		return nil, err
	}
	return nil, s.changeUser(c, user.Name, &state.SetUser{User: user})
}

// grants reports whether a change gives a user anything. Fixing a role that came from a group does, as it cannot lapse.
func grants(old, next protocol.User) bool {
	shutOut := next.Role == protocol.RoleNone && !next.FollowsGroups
	return !old.Role.Includes(next.Role) || old.FollowsGroups != next.FollowsGroups && !shutOut ||
		next.Account != old.Account || next.Root && !old.Root || next.UID != 0 && next.UID != old.UID
}

// changeUser commits a command that may take rights from a user. In Format1 Apply would still start the user's jobs,
// so they are held as an administrator would hold them.
func (s *Server) changeUser(c call, name protocol.UserName, command state.Command) error {
	if _, err := s.do(c, command); err != nil {
		return err
	}
	var revoked []protocol.JobID
	err := s.core.Peek(c, func(st *state.State) {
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
		if outcome, err := s.core.Do(context.WithoutCancel(c), c.Name, hold); err != nil && outcome.Err == nil {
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

func (s *Server) listUsers(c call, _ *struct{}) (*body[[]protocol.User], error) {
	users := []protocol.User{}
	err := s.core.Peek(c, func(st *state.State) {
		for _, user := range st.Access.Users {
			users = append(users, showUser(&st.Access, user))
		}
	})
	return answer(users, err)
}

func (s *Server) listGroups(c call, _ *struct{}) (*body[[]protocol.GroupRole], error) {
	rules := []protocol.GroupRole{}
	err := s.core.Peek(c, func(st *state.State) { rules = append(rules, st.Access.Groups...) })
	return answer(rules, err)
}

func (s *Server) setGroupRole(c call, in *body[protocol.GroupRole]) (*struct{}, error) {
	if err := c.RequireLasting("changing the role of a group"); err != nil {
		return nil, err
	}
	return s.do(c, &state.SetGroupRole{Rule: in.Body})
}

// mayTrustHosts refuses to a role from a group the settings of a host that give lasting access: a login host says who
// is an administrator, and a readiness script runs as root.
func (s *Server) mayTrustHosts(c call, setups []protocol.HostSetup) error {
	var refused error
	err := s.core.Peek(c, func(st *state.State) {
		for i := range setups {
			var old protocol.HostConfig
			if host := st.Host(setups[i].Name); host != nil {
				old = host.Config
			}
			switch next := &setups[i].Config; {
			case next.Login && !old.Login:
				refused = c.RequireLasting("making a login host")
			case next.Readiness.Script != "" && next.Readiness.Script != old.Readiness.Script:
				refused = c.RequireLasting("setting a health script")
			}
		}
	})
	return cmp.Or(err, refused)
}
