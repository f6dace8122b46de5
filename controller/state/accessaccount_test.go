package state

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// accessFixture is a cluster with the login hosts a and b, where wheel gives admin, lab user, and nothing else any
// role.
type accessFixture struct {
	*State
	t      *testing.T
	tokens int
}

func newAccessFixture(t *testing.T, format Format) *accessFixture {
	p := &accessFixture{State: NewIn(format), t: t}
	p.Clock = At(0, time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	p.do(&SetUser{User: protocol.User{Name: "admin", Role: protocol.RoleAdmin}})
	for _, host := range []protocol.HostName{"a", "b"} {
		p.do(&Configure{Host: host, Config: protocol.HostConfig{Login: true}},
			&Enrol{Host: host, Identity: Identity{Key: string(host), Machine: protocol.MachineID(host)}},
			&Describe{Host: host, Facts: protocol.HostFacts{
				Arch: protocol.AMD64, Capacity: protocol.Resources{CPU: 2 * protocol.Core},
			}})
	}
	for group, role := range map[string]protocol.Role{"wheel": "admin", "lab": "user", "*": "none"} {
		p.do(&SetGroupRole{Rule: protocol.GroupRole{Group: group, Role: role}})
	}
	return p
}

func (p *accessFixture) do(commands ...Command) {
	p.t.Helper()
	accept(p.t, p.State, commands...)
}

func (p *accessFixture) wait(span time.Duration) { p.Apply(Batch{At: p.Clock.Add(span)}) }

func unixAccount(name string, uid uint32, groups ...string) wire.AccountState {
	return wire.AccountState{LoginRequest: wire.LoginRequest{Account: name, UID: uid, Groups: groups}}
}

func missing(name string) wire.AccountState {
	return wire.AccountState{LoginRequest: wire.LoginRequest{Account: name}, Missing: true}
}

func (p *accessFixture) login(host protocol.HostName, who wire.AccountState) *LogIn {
	p.tokens++
	return &LogIn{
		Host: host, Who: who.LoginRequest, Hash: fmt.Sprintf("%064d", p.tokens),
		Lifetime: protocol.Duration(30 * 24 * time.Hour),
	}
}

// report commits what a report changes, as the leader does, and says whether there was any.
func (p *accessFixture) report(host protocol.HostName, directory wire.Directory, found ...wire.AccountState) bool {
	p.t.Helper()
	check := &CheckAccounts{
		Host: host, Report: wire.AccountsReport{Asked: p.Clock.UnixMilli, Directory: directory, Accounts: found},
	}
	news := check.Trim(p.State, p.Clock)
	if news {
		p.do(check)
	}
	return news
}

func (p *accessFixture) submit(name protocol.UserName) *Job {
	user, _ := p.Access.User(name)
	submit := submission(p.LastJob+1, protocol.JobSpec{})
	submit.Owner, submit.OwnerID, submit.Account = name, user.ID, user.Account
	p.do(submit)
	return p.Jobs[submit.ID]
}

func (p *accessFixture) expect(job *Job, role protocol.Role, revoked protocol.Revocation) {
	p.t.Helper()
	user, _ := p.Access.User(job.Owner)
	if got := p.Access.RoleAt(user, p.Clock); got != role || job.Revoked != revoked || job.Placeable() != (revoked == "") {
		p.t.Errorf("%s has the role %q and a job with %q, want %q and %q", job.Owner, got, job.Revoked, role, revoked)
	}
}

func (p *accessFixture) refuses(words string, command Command) {
	p.t.Helper()
	err := p.Apply(Batch{At: p.Clock, Entries: []Entry{{Command: command}}}).Outcomes[0].Err
	if err == nil || !strings.Contains(err.Message, words) {
		p.t.Errorf("%s gives %v, want %q", Name(command), err, words)
	}
}

func TestARoleFromALocalGroupEndsWithTheNextReport(t *testing.T) {
	p, ada := newAccessFixture(t, Format2), unixAccount("ada", 1000, "wheel", "lab")
	ada.Local = true
	p.do(p.login("a", ada))
	job := p.submit("ada")
	for _, step := range []struct {
		groups  []string
		role    protocol.Role
		revoked protocol.Revocation
	}{{[]string{"lab"}, "user", ""}, {nil, "none", protocol.RoleRevoked}, {[]string{"wheel"}, "admin", ""}} {
		ada.Groups = step.groups
		p.report("a", "", ada)
		p.expect(job, step.role, step.revoked)
	}
	if p.report("a", "", ada) || p.report("b", "", missing("ada")) {
		t.Error("a repeat, or another host's answer, enters the log")
	}
	p.report("a", "", missing("ada")) // as on a host that is being set up again
	p.expect(job, "none", protocol.AccountMissing)
	p.report("a", "", ada)
	p.expect(job, "admin", "")
}

func TestAnOutageOfTheDirectoryCostsOnlyTheRoleAdmin(t *testing.T) {
	p, ada, bob := newAccessFixture(t, Format2), unixAccount("ada", 1000, "wheel"), unixAccount("bob", 1001, "lab")
	p.do(p.login("a", ada), p.login("a", bob))
	hers, his := p.submit("ada"), p.submit("bob")
	for range 48 {
		p.report("a", "", missing("ada"), unixAccount("bob", 1001))
		p.expect(hers, "user", "")
		p.expect(his, "user", "")
		p.wait(time.Hour)
	}
	p.report("a", wire.DirectoryUp, missing("ada"), bob) // it came back between the two look-ups
	p.expect(hers, "user", "")
	p.report("a", wire.DirectoryUp, ada, bob)
	p.expect(hers, "admin", "")

	p.report("a", wire.DirectoryUp, missing("ada"), unixAccount("bob", 1001))
	p.expect(hers, "user", "")
	p.wait(lossDelay)
	p.report("a", wire.DirectoryUp, missing("ada"), unixAccount("bob", 1001))
	p.expect(hers, "none", protocol.AccountMissing)
	p.expect(his, "none", protocol.RoleRevoked)
}

func TestRolesLapseWhileTheLoginHostSaysNothing(t *testing.T) {
	p, ada := newAccessFixture(t, Format2), unixAccount("ada", 1000, "wheel")
	p.do(p.login("a", ada))
	job := p.submit("ada")
	for range 120 {
		p.wait(30 * time.Second)
		p.expect(job, "admin", "")
		p.report("a", wire.DirectoryUp, ada)
	}
	p.wait(adminLease)
	p.expect(job, "user", "")
	p.wait(roleLease - time.Hour)
	if p.RolesOverdue(p.Clock) {
		t.Error("a role lapses early")
	}
	p.wait(time.Hour)
	if !p.RolesOverdue(p.Clock) {
		t.Error("no role lapses")
	}
	p.do(&LapseRoles{})
	p.expect(job, "none", protocol.RoleRevoked)
	if first, _ := p.Access.User("admin"); p.RolesOverdue(p.Clock) || first.Role != protocol.RoleAdmin {
		t.Errorf("the lapse is not complete, or has hit %+v", first)
	}
	p.report("b", wire.DirectoryUp, unixAccount("ada", 1234, "wheel"))
	p.expect(job, "none", protocol.RoleRevoked)
	p.report("b", wire.DirectoryUp, ada)
	p.expect(job, "admin", "")
}

func TestAReportFromBeforeALoginIsIgnored(t *testing.T) {
	p := newAccessFixture(t, Format2)
	late := &CheckAccounts{Host: "a", Report: wire.AccountsReport{
		Asked: p.Clock.UnixMilli, Directory: wire.NoDirectory, Accounts: []wire.AccountState{missing("ada")},
	}}
	p.do(p.login("a", unixAccount("ada", 1000, "lab")), late)
	p.expect(p.submit("ada"), "user", "")
}

func TestAnotherUIDIsAnotherPerson(t *testing.T) {
	p := newAccessFixture(t, Format2)
	p.do(p.login("a", unixAccount("ada", 1000, "lab")))
	first := p.submit("ada")
	p.refuses("--uid 1001", p.login("b", unixAccount("ada", 1001, "lab")))
	p.do(p.login("a", unixAccount("ada", 1001, "lab")))
	second := p.submit("ada")
	p.expect(first, "user", protocol.OwnerRemoved)
	p.expect(second, "user", "")

	// A user whom an administrator added is neither inherited nor replaced, even before their first login.
	boss := protocol.User{Name: "boss", Account: "boss", Role: protocol.RoleAdmin}
	p.do(&SetUser{User: boss})
	job := p.submit("boss")
	p.report("a", wire.NoDirectory, unixAccount("boss", 1002))
	p.refuses("user remove boss", p.login("a", unixAccount("boss", 1003)))
	p.report("a", wire.NoDirectory, unixAccount("boss", 1003))
	p.expect(job, "admin", protocol.AccountMissing)
	boss.UID = 1003
	p.do(&SetUser{User: boss}, p.login("a", unixAccount("boss", 1003)))
	p.expect(job, "admin", "")
}

func TestUsersOfFormat1KeepTheirJobsAndNobodyInheritsThem(t *testing.T) {
	p := newAccessFixture(t, Format1)
	jobs := map[string]*Job{}
	for name, uid := range map[string]uint32{"ada": 1000, "gone": 1001, "out": 1002, "nobody": 65534} {
		p.do(p.login("a", unixAccount(name, uid, "wheel")))
		jobs[name] = p.submit(protocol.UserName(name))
	}
	p.do(&RemoveUser{User: "gone"}, &SetUser{User: protocol.User{Name: "out", Account: "out", Role: protocol.RoleNone}})
	p.expect(jobs["ada"], "admin", "")
	p.wait(adminLease)
	p.expect(jobs["ada"], "user", "")
	snapshot, err := p.Snapshot()
	for _, later := range []string{`"revoked"`, `"accounts"`, `"last_user"`, `"owner_id"`} {
		if err != nil || strings.Contains(string(snapshot), later) {
			t.Errorf("the snapshot in Format1 has %s, or the error %v", later, err)
		}
	}

	p.do(&Upgrade{To: Format2}, p.login("a", unixAccount("gone", 1001, "lab")))
	p.expect(jobs["ada"], "user", "")
	p.expect(jobs["gone"], "user", protocol.OwnerRemoved)
	p.expect(jobs["out"], "none", protocol.RoleRevoked)
	p.report("a", wire.NoDirectory, unixAccount("ada", 1000, "wheel"), unixAccount("nobody", 65534, "wheel"))
	p.expect(jobs["ada"], "admin", "")
	p.expect(jobs["nobody"], "none", protocol.RoleRevoked)
	p.do(p.login("a", unixAccount("ada", 1000, "lab")))
	p.expect(jobs["ada"], "user", "")
}

func TestAHeldJobGivesItsBookingBack(t *testing.T) {
	p := newAccessFixture(t, Format2)
	p.do(p.login("a", unixAccount("ada", 1000, "lab")))
	job, start := p.submit("ada"), p.Clock.Time.Add(time.Hour)
	seat := Seat{Share: Share{Host: "a", Tasks: 1}, Held: protocol.Resources{CPU: protocol.Core}}
	p.do(&Book{Job: job.ID, Terms: Terms{Slot: &Booking{Start: start, End: start.Add(time.Hour), Seats: []Seat{seat}}}},
		&RemoveUser{User: "ada"})
	if job.Booked() || len(p.Host("a").Booked()) > 0 {
		t.Errorf("the host's calendar is %v", p.Host("a").Booked())
	}
}

func TestALoginHostStaysOn(t *testing.T) {
	s := oneHost(t)
	config := s.Host("a").Config
	config.Login = true
	accept(t, s, &Configure{Host: "a", Config: config})
	if !strings.Contains(s.MustStayOn(s.Host("a"), false), "login") {
		t.Error("a login host may sleep, and the roles that it confirms would lapse")
	}
}

func TestPagesCoverEveryAccountAndRepeatTheAdministrators(t *testing.T) {
	p := newAccessFixture(t, Format2)
	p.do(p.login("a", unixAccount("zoe", 1000, "wheel")))
	const users = 2*accountsPerPage + 1
	for i := range uint32(users) {
		p.do(p.login("a", unixAccount(fmt.Sprint("u", i), 2000+i, "lab")))
	}
	seen, page := map[string]int{}, wire.AccountsPage{}
	for first := true; first || page.Next != ""; first = false {
		page = p.Access.AccountsPage(page.Next, p.Clock)
		if len(page.Accounts) > accountsPerPage+1 || !slices.Contains(page.Accounts, "zoe") {
			t.Fatalf("a page has %v", page.Accounts)
		}
		for _, name := range page.Accounts {
			seen[name]++
		}
	}
	if len(seen) != users+1 || seen["zoe"] != 3 {
		t.Errorf("the pages have %d accounts, and the administrator's %d times", len(seen), seen["zoe"])
	}
}
