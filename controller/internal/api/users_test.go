package api

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

func TestANewUserGetsNothingOfAnOldOneOfThatName(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	old := l.user("ada")
	ended := must(old.SubmitOnce(ctx, command("work", "secret"), "key"))
	l.print(ended, protocol.Stdout, "secret")
	l.finish(ended, protocol.Result{Outcome: protocol.NotStarted, ExitCode: 1, Message: "secret"})
	service, running := must(old.Submit(ctx, webService("secret"))), must(old.Submit(ctx, command("work", "secret")))
	quote := must(old.Quote(ctx, command("later")))
	l.refused(l.admin.AddUser(ctx, protocol.User{Name: "ada", Role: protocol.RoleUser, Account: "ada"}),
		protocol.Conflict, "remove it before")
	l.ok(l.admin.RemoveUser(ctx, "ada"))
	token := l.token("ada", protocol.RoleUser)
	ada := l.client(token, l.first)

	for _, id := range []protocol.JobID{ended, service, running} {
		path := fmt.Sprint("/v1/jobs/", id)
		l.refused(failure(l.first.raw(token, http.MethodGet, path+"/tasks/0/output", "")), protocol.Forbidden, "earlier ada")
		if text := must(l.first.raw(token, http.MethodGet, path+"/explanation", "")); strings.Contains(text, "secret") {
			t.Errorf("the explanation is %s", text)
		}
	}
	for _, err := range []error{
		failure(ada.Cancel(ctx, running)), failure(ada.Update(ctx, running, protocol.JobUpdate{Hold: new(false)})),
		failure(ada.Migrate(ctx, running, 0, "")), failure(ada.Allocation(ctx, running, nil)),
		failure(ada.UpdateService(ctx, service, webService("mine"))), failure(ada.RollBack(ctx, service)),
		failure(ada.ScaleService(ctx, service, protocol.Scale{Max: 2})),
	} {
		l.refused(err, protocol.Forbidden, "an earlier ada")
	}
	l.refused(failure(ada.Accept(ctx, quote.Contracts[0].ID)), protocol.Forbidden, "quote is")
	if quotes, tokens := must(ada.Quotes(ctx)), must(ada.Tokens(ctx)); len(quotes) != 0 || len(tokens) != 1 {
		t.Errorf("she has the quotes %v and the tokens %v", quotes, tokens)
	}
	single := command("work")
	l.ok(single.After.UnmarshalText([]byte("singleton")))
	own := must(ada.SubmitOnce(ctx, single, "key"))
	if jobs := must(ada.Jobs(ctx, client.JobQuery{All: true, User: "ada"})); len(jobs) != 1 || jobs[0].ID != own ||
		own == ended || jobs[0].State != protocol.Running || must(ada.SubmitOnce(ctx, single, "key")) != own {
		t.Errorf("she submitted job %d, and has %+v", own, jobs)
	}
	if text := l.printed(ended); text != "secret" {
		t.Errorf("an administrator reads %q", text)
	}
	// An administrator can still accept the quote, but it is the old user's job.
	if job := must(l.admin.Job(ctx, must(l.admin.Accept(ctx, quote.Contracts[0].ID)))); job.Running > 0 || !job.Held {
		t.Errorf("the quoted job is %+v", job)
	}
}

func TestNothingStartsForAUserWhoHasLostARight(t *testing.T) {
	ada := protocol.User{Name: "ada", Role: protocol.RoleUser, Account: "root", Root: true}
	for name, test := range map[string]struct {
		next  protocol.User
		words string
	}{
		"none":    {protocol.User{Name: "ada", Role: protocol.RoleNone, Account: "root", Root: true}, "has a role"},
		"viewer":  {protocol.User{Name: "ada", Role: protocol.RoleViewer, Account: "root", Root: true}, "has a role"},
		"account": {protocol.User{Name: "ada", Role: protocol.RoleUser, Account: "ada"}, "Unix account"},
		"removed": {words: "has been removed"},
	} {
		t.Run(name, func(t *testing.T) {
			l, ctx := newTestCluster(t), t.Context()
			l.ok(l.admin.AddUser(ctx, ada))
			hers := l.client(must(l.admin.CreateToken(ctx, protocol.TokenRequest{User: "ada"})).Secret, l.first)
			array, movable := command("array"), command("movable")
			array.Tasks, movable.Restartable = 3, &protocol.Restart{}
			ids := []protocol.JobID{must(hers.Submit(ctx, webService("x"))), must(hers.Submit(ctx, command("lost")))}
			pinned := must(hers.Submit(ctx, movable))
			ids = append(ids, must(hers.Submit(ctx, array)), must(hers.Submit(ctx, command("queued"))))
			if test.next.Name == "" {
				l.ok(l.admin.RemoveUser(ctx, "ada"))
			} else {
				l.ok(l.admin.SetUser(ctx, test.next))
			}
			l.finish(ids[0], protocol.Result{Outcome: protocol.Lost})
			l.finish(ids[1], protocol.Result{Outcome: protocol.Lost})
			l.finish(ids[2], protocol.Result{Outcome: protocol.Exited})
			l.boot("h2", here, true)
			must(l.admin.Update(ctx, ids[3], protocol.JobUpdate{Hold: new(false)}))
			for _, id := range ids {
				if job := must(l.admin.Job(ctx, id)); job.Running > 0 || !strings.Contains(job.Waiting, test.words) {
					t.Errorf("%s has %d running tasks, and is %q", job.Name, job.Running, job.Waiting)
				}
			}
			l.refused(failure(l.admin.Migrate(ctx, pinned, 0, "h2")), protocol.Conflict, test.words)
			l.ok(l.admin.SetUser(ctx, ada))
			for _, id := range ids {
				if job := must(l.admin.Job(ctx, id)); (job.Running > 0) != (name != "removed") {
					t.Errorf("with the right back, %s is %s: %s", job.Name, job.State, job.Waiting)
				}
			}
			if job := must(l.admin.Job(ctx, pinned)); job.State != protocol.Running {
				t.Errorf("the task that ran all along is %s", job.State)
			}
		})
	}
}

func TestJobsNeedTheRootAndTheRoleThatTheyWereSubmittedWith(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	ada := protocol.User{Name: "ada", Role: protocol.RoleAdmin, Account: "toor", Root: true}
	l.ok(l.admin.AddUser(ctx, ada))
	hers := l.client(must(l.admin.CreateToken(ctx, protocol.TokenRequest{User: "ada"})).Secret, l.first)
	spec := command("upgrade")
	spec.Maintenance, spec.Hosts, spec.Begin = true, []protocol.HostName{"h1"}, time.Now().Add(time.Hour)
	id := must(hers.Submit(ctx, spec))
	for want, change := range map[protocol.Revocation]func(*protocol.User){
		protocol.RootRevoked:  func(u *protocol.User) { u.Root = false },
		protocol.AdminRevoked: func(u *protocol.User) { u.Role = protocol.RoleUser },
	} {
		next := ada
		change(&next)
		l.ok(l.admin.SetUser(ctx, next))
		if must(l.admin.Job(ctx, id)).Revoked != want {
			t.Errorf("as %+v her job is not held for %q", next, want)
		}
	}
}

func newFormat1Cluster(t *testing.T) *testCluster {
	l := newTestCluster(t)
	l.change(func() {
		l.state = state.NewIn(state.Format1)
		l.engine = engine.New(l.state, engine.Options{Term: 1, Reliable: true}, 0)
	})
	l.admin = l.client(must(FirstToken(t.Context(), l.first.core)), l.first)
	l.boot("h1", here, true)
	return l
}

func TestHistoryFromFormat1StaysItsOwnersAlone(t *testing.T) {
	l, ctx := newFormat1Cluster(t), t.Context()
	tokens, outputs := map[protocol.UserName]string{}, map[protocol.UserName]string{}
	for _, name := range []protocol.UserName{"stays", "left"} {
		tokens[name] = l.token(name, protocol.RoleUser)
		id := must(l.client(tokens[name], l.first).SubmitOnce(ctx, command("work"), "key"))
		l.finish(id, protocol.Result{Outcome: protocol.Exited})
		outputs[name] = fmt.Sprintf("/v1/jobs/%d/tasks/0/output", id)
	}
	l.ok(l.admin.RemoveUser(ctx, "left"))
	l.ok(l.admin.ConfigureHosts(ctx, protocol.HostSetup{Name: "h1", Config: protocol.HostConfig{Login: true}}))
	early := protocol.User{Name: "left", Account: "left", Role: protocol.RoleUser}
	for _, err := range []error{l.admin.AddUser(ctx, early), l.admin.SetUser(ctx, early), failure(l.logIn("left", 1000))} {
		l.refused(err, protocol.Conflict, "once every controller is upgraded")
	}
	must(l.first.core.Do(ctx, "", &state.Upgrade{To: state.Format2}))
	l.ok(l.admin.SetUser(ctx, protocol.User{Name: "stays", Account: "other", Role: protocol.RoleUser}))
	l.ok(failure(l.first.raw(tokens["stays"], http.MethodGet, outputs["stays"], "")))
	if id := must(l.client(tokens["stays"], l.first).SubmitOnce(ctx, command("work"), "key")); id != 1 {
		t.Errorf("a key from before the upgrade gives job %d", id)
	}
	heir := l.token("left", protocol.RoleUser)
	l.refused(failure(l.first.raw(heir, http.MethodGet, outputs["left"], "")), protocol.Forbidden, "an earlier left")
}

func TestBeforeTheUpgradeAnAdministratorsHoldKeepsTheJobsBack(t *testing.T) {
	l, ctx := newFormat1Cluster(t), t.Context()
	l.ok(l.admin.Drain(ctx, "h1", ""))
	id := must(l.user("ada").Submit(ctx, command("work")))
	l.ok(l.admin.SetUser(ctx, protocol.User{Name: "ada", Account: "ada", Role: protocol.RoleNone}))
	l.ok(l.admin.Resume(ctx, "h1"))
	if job := must(l.admin.Job(ctx, id)); job.State != protocol.Pending || job.Revoked != protocol.RoleRevoked {
		t.Errorf("her job is %+v", job)
	}
}

func (l *testCluster) logIn(account string, uid uint32, groups ...string) (*client.Client, error) {
	reply := l.first.Logins().Login(l.t.Context(), "h1", wire.LoginRequest{Account: account, UID: uid, Groups: groups})
	if reply.Error != nil {
		return nil, reply.Error
	}
	return l.client(reply.Token, l.first), nil
}

func TestARoleFromAGroupCreatesNothingThatOutlastsIt(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	head := protocol.HostSetup{Name: "h1", Config: protocol.HostConfig{Login: true}}
	l.ok(l.admin.ConfigureHosts(ctx, head))
	l.ok(l.admin.SetGroupRole(ctx, protocol.GroupRole{Group: "wheel", Role: protocol.RoleAdmin}))
	bob, _ := must(l.logIn("bob", 1000, "wheel")), must(l.logIn("eve", 1001))
	scripted := head
	scripted.Config.Readiness.Script = "/home/bob/door"
	for _, err := range []error{
		bob.AddUser(ctx, protocol.User{Name: "mole", Role: protocol.RoleAdmin, Account: "root", Root: true}),
		bob.SetUser(ctx, protocol.User{Name: "mole", Role: protocol.RoleViewer}),
		bob.SetUser(ctx, protocol.User{Name: "bob", Role: protocol.RoleAdmin, Account: "bob"}),
		bob.SetUser(ctx, protocol.User{Name: "bob", Role: protocol.RoleUser, Account: "bob"}),
		bob.SetUser(ctx, protocol.User{Name: "bob", Role: "admin", Account: "root", Root: true, FollowsGroups: true}),
		bob.SetUser(ctx, protocol.User{Name: "eve", Role: protocol.RoleAdmin, Account: "eve", FollowsGroups: true}),
		bob.SetUser(ctx, protocol.User{Name: "eve", Role: protocol.RoleUser, Account: "eve", FollowsGroups: true, UID: 9}),
		bob.SetGroupRole(ctx, protocol.GroupRole{Group: "*", Role: protocol.RoleAdmin}),
		bob.ConfigureHosts(ctx, protocol.HostSetup{Name: "laptop", Config: head.Config}), bob.ConfigureHosts(ctx, scripted),
		failure(bob.CreateToken(ctx, protocol.TokenRequest{User: "admin"})),
		failure(bob.CreateToken(ctx, protocol.TokenRequest{Join: true, Lifetime: protocol.Duration(time.Hour)})),
	} {
		l.refused(err, protocol.Forbidden, "comes from a group")
	}
	l.refused(bob.RemoveUser(ctx, "admin"), protocol.Conflict, "no administrator")
	l.ok(bob.ConfigureHosts(ctx, head))
	l.ok(bob.SetUser(ctx, protocol.User{Name: "eve", Role: protocol.RoleNone, Account: "eve"}))

	spare, link := must(bob.CreateToken(ctx, protocol.TokenRequest{})), must(bob.SignInLink(ctx))
	_, session, _ := strings.Cut(must(l.first.raw("", "POST", sessionsPath, `{"code":"`+link.Code+`"}`)), `"token":"`)
	session, _, _ = strings.Cut(session, `"`)
	page := l.first.Logins().Accounts(ctx, "h1", wire.AccountsQuery{})
	report := wire.AccountsReport{Asked: page.Asked, Accounts: []wire.AccountState{{Missing: true, Deleted: true}}}
	report.Accounts[0].Account = page.Accounts[0]
	l.boot("h2", here, true)
	l.refused(l.first.Logins().CheckAccounts(ctx, "h2", report).Error, protocol.Forbidden, "not a login host")
	l.refused(l.first.Logins().Accounts(ctx, "h2", wire.AccountsQuery{}).Error, protocol.Forbidden, "not a login host")
	if ack := l.first.Logins().CheckAccounts(ctx, "h1", report); ack.Error != nil {
		t.Fatal(ack.Error)
	}
	for _, his := range []*client.Client{bob, l.client(spare.Secret, l.first), l.client(session, l.first)} {
		l.refused(failure(his.Me(ctx)), protocol.Unauthenticated, "account of bob is gone")
	}
}

func TestTheLeaderEndsARoleThatNobodyConfirms(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	l.ok(l.admin.ConfigureHosts(ctx, protocol.HostSetup{Name: "h1", Config: protocol.HostConfig{Login: true}}))
	ada := must(l.logIn("ada", 1000))
	l.change(func() {
		const silence = 73 * time.Hour
		leader := engine.New(l.state, engine.Options{Term: 2}, l.Now().Time)
		l.commit(leader.Step(l.Now().Time.Add(silence), time.Now().Add(silence), nil).Batch)
	})
	l.refused(failure(ada.Me(ctx)), protocol.Forbidden, "hepor login")
	must(l.logIn("ada", 1000))
	must(ada.Me(ctx))
}

func TestAJoinTokenEndsWithItsMakersRole(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	ann := l.client(l.token("ann", protocol.RoleAdmin), l.first)
	join := must(ann.CreateToken(ctx, protocol.TokenRequest{Join: true, Lifetime: protocol.Duration(time.Hour)})).Secret
	l.ok(l.enrol(protocol.JoinPath, join, "one", "m", "a"))
	l.ok(l.admin.SetUser(ctx, protocol.User{Name: "ann", Account: "ann", Role: protocol.RoleUser}))
	l.refused(l.enrol(protocol.JoinPath, join, "two", "n", "b"), protocol.Unauthenticated, "no longer an administrator")
}

// These requests have no kind of account, as those of release 1's agents.
func TestSystemAccountsLogInOnlyIfNamed(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	l.ok(l.admin.ConfigureHosts(ctx, protocol.HostSetup{Name: "h1", Config: protocol.HostConfig{Login: true}}))
	for name, uid := range map[string]uint32{"nobody": 65534, "www-data": 33, "nfsnobody": 4294967294, "git": 999} {
		l.refused(failure(l.logIn(name, uid)), protocol.Forbidden, "system account")
		l.token(protocol.UserName(name), protocol.RoleViewer)
		l.ok(failure(l.logIn(name, uid)))
	}
}
