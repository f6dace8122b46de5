package integration

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/internal/testenv/browser"
	"github.com/heporcloud/hepor/protocol"
)

// overheard is a test whose daemons also write to a file.
type overheard struct {
	*testing.T
	file *os.File
}

func (o overheard) Output() io.Writer { return io.MultiWriter(o.T.Output(), o.file) }

// startDevForLink returns a cluster and the link that "hepor dev" has printed.
func startDevForLink(t *testing.T, flags ...string) (c *cluster, link string) {
	file, err := os.Create(writeFile(t, "printed", ""))
	must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	c = startDev(overheard{t, file}, flags...)
	testenv.Eventually(t, "a link is printed", func() bool {
		printed, _ := os.ReadFile(file.Name())
		link = strings.TrimSpace(regexp.MustCompile(`http://\S+/#/sign-in/\S+\n`).FindString(string(printed)))
		return link != ""
	})
	return c, link
}

const (
	hostileName   = `<img src=x onerror="window.broken=1"></td><b>`
	hostileOutput = `</pre><script>window.broken=1</script><svg onload="window.broken=1">`
)

// visit is one browser at one cluster.
type visit struct {
	*cluster
	*browser.Tab
}

func TestDashboard(t *testing.T) {
	testenv.Program(t, "chromium")
	t.Parallel()
	c, link := startDevForLink(t, sleepy, "--controllers=3", "--fleet",
		fleetOf(t, "name: slow, boot: {time: 2500ms, watts: 90}", "name: spare"))
	v := visit{c, browser.Start(t)}
	v.Excuse("status of 503") // a busy machine may cause an election
	v.Open(link)
	v.See(".user", "admin")
	if address := browser.Eval[string](v.Tab, "location.href"); strings.Contains(address, "sign-in") {
		t.Errorf("the link stays in the address: %s", address)
	}
	id := v.watchAHostWake()
	v.readAJob(id)
	v.acceptAQuote()
	v.drainByKeyboard()
	v.readThePast()
	v.watchAService()
	v.cancelAJob()
	v.signOut(link)
	v.lookOnThroughAFollower(id)

	v.Excuse("TrustedHTML")
	if browser.Eval[bool](v.Tab, "try { document.body.innerHTML = '<b>'; true } catch { false }") {
		t.Error("the policy lets a string become markup")
	}
}

func (v visit) untouched() {
	v.Helper()
	if browser.Eval[bool](v.Tab, "Boolean(window.broken || document.querySelector('main :is(img, script, [onload])'))") {
		v.Error("a user's text has become markup")
	}
}

// watchAHostWake returns the job that the host woke for.
func (v visit) watchAHostWake() string {
	const tile = `[data-host="slow-1"]`
	v.See(tile, "off")
	v.hepor("tariff", "set", "price", "0.30", "--currency", "EUR")
	v.Await(`/Energy saved[1-9].*Money saved€0\.0*[1-9]/.test(document.querySelector('.stats').textContent)`)
	v.See(".note", "Always-on is")
	browser.Eval[bool](v.Tab, `(window.seen = [], tile = document.querySelector('`+tile+`'),
		new MutationObserver(() => seen.at(-1) === tile.dataset.power || seen.push(tile.dataset.power))
			.observe(tile, {attributes: true}), true)`)
	release := v.TempDir() + "/release"
	id := v.hepor("submit", "--name", hostileName, "--hosts", "slow-1", "--", "sh", "-c",
		`printf '%s\n\033[31mred\033[0m \342\200\256\n' "$1"; echo trouble >&2
		i=0; until [ -e "$0" ] || [ $i = 6000 ]; do sleep 0.1; i=$((i+1)); done; echo the end`, release, hostileOutput)
	v.See(tile+`[data-power="on"]`, "1 of 4 cores")
	// The browser asks once a second, so a starved one may miss the boot.
	seen := browser.Eval[string](v.Tab, "seen.join()")
	if !regexp.MustCompile(`^(off,)?(booting,)?on$`).MatchString(seen) {
		v.Errorf("the tile went through %s", seen)
	}
	v.Logf("the tile was seen %s", seen)
	v.See(".events", "slow-1")
	v.Review("overview")

	v.Click("nav a", "Jobs")
	v.See("tr", "running")
	v.untouched()
	v.Review("jobs")
	v.Click("td a", hostileName)
	v.See(".output", hostileOutput+"\nred \\u202e\n")
	v.See(".output .stderr", "trouble")
	must(v, os.WriteFile(release, nil, 0o600))
	return id
}

func (v visit) readAJob(id string) {
	v.See(".output", "the end")
	v.See(".heading", hostileName+"succeeded")
	v.See(".events", v.explain(id).Attempts[0].Reason)
	v.See(".facts", "Cost€")
	v.untouched()
	v.Review("job")
}

func (v visit) acceptAQuote() {
	v.Click("nav a", "Quotes")
	v.See(".empty", "No quote is open")
	v.hepor("quote", "--name", hostileName, "--flexible", "1h", "--time-limit", "1m", "--", "echo", "as agreed")
	quote := ask[[]protocol.Quote](v.terminal, "quotes")[0]
	v.See("h2", hostileName)
	v.untouched()
	v.Review("quotes")
	v.Click(fmt.Sprintf(`.offer[data-key=%q] button`, quote.Contracts[0].ID), "Accept")
	v.Click("dialog button", "Accept")
	v.See(".output", "as agreed")
	v.See("h2", "Contract")
	v.Review("contract")
	id := browser.Eval[string](v.Tab, "location.hash.split('/').at(-1)")
	if booking := v.explain(id).Contract; booking == nil || booking.Promised.ID != quote.Contracts[0].ID {
		v.Errorf("job %s has the contract %+v", id, booking)
	}
}

func (v visit) tabTo(selector, text string) {
	v.Helper()
	v.See(selector, text)
	for range 40 {
		v.Type(kb.Tab)
		if v.Has(selector+":focus-visible", text) {
			return
		}
	}
	v.Fatalf("Tab does not reach %s %q", selector, text)
}

func (v visit) drainByKeyboard() {
	v.Click("nav a", "Overview")
	v.tabTo(".tiles > a", "slow-1")
	v.Type(kb.ArrowRight + kb.Enter)
	v.See("h1", "spare-1")
	v.tabTo("button", "Drain")
	v.Type(kb.Enter)
	v.See("dialog input:focus", "")
	v.Review("drain")
	v.Type(hostileName + kb.Enter)
	v.See(".banner", "Drained: "+hostileName)
	v.untouched()
	v.awaitHost("spare-1", "is drained", func(h protocol.Host) bool { return h.Drain == hostileName })

	v.Click("button", "Wake")
	v.Click("dialog button", "Wake")
	v.See(`.heading [data-state="on"]`, "")
	v.See(".banner", "Held on until")
	v.See(".chart .mark", "Now")
	v.Review("host")
	v.Click("button", "Resume")
	v.Click("dialog button", "Resume")
	v.awaitHost("spare-1", "is resumed", func(h protocol.Host) bool { return h.Drain == "" && h.Hold == nil })
	v.Click("button", "Hold")
	v.Click("dialog button", "Hold")
	v.awaitHost("spare-1", "is held", func(h protocol.Host) bool { return h.Hold != nil && h.Hold.Until.IsZero() })
}

func (v visit) readThePast() {
	v.Click("nav a", "Hosts")
	v.See("tr", "held")
	v.Review("hosts")
	v.Click(".chips button", "1 held")
	if v.Has("tr", "slow-1") {
		v.Error("the filter lets slow-1 pass")
	}
	v.Click("nav a", "Energy")
	v.See("figcaption", "Forecast")
	v.See("td", "admin")
	v.See(".note", "that had no price") // the hosts ran before the tariff was set
	v.tabTo(".plot", "")
	v.Type(kb.Home)
	v.See("figcaption b", "W")
	v.Review("energy")
	v.Click("nav a", "Decisions")
	v.See(".events", "slow-1")
	v.Review("decisions")
	v.Click("button", "Audit")
	v.See(".events", "admin signed in to the dashboard")
	v.untouched()
}

func (v visit) watchAService() {
	v.hepor("submit", writeFile(v, "web.yaml", "{name: web, kind: service, health: none, command: [sleep, '600']}"))
	v.Click("nav a", "Jobs")
	v.See("tr", "1 healthy")
	v.Click("td a", "web")
	v.See("figcaption", "Capacity")
	v.See("tr", "healthy")
	v.Review("service")
}

func (v visit) cancelAJob() {
	id := v.hepor("submit", "--name", "unwanted", "--hold", "--", "true")
	v.Click("nav a", "Jobs")
	v.Click("td a", "unwanted")
	v.Click("button", "Cancel")
	v.Click("dialog button", "Cancel the job")
	v.See(".heading", "cancelled")
	if job := v.explain(id); job.State != protocol.Cancelled {
		v.Errorf("the job is %s", job.State)
	}
}

func (v visit) signOut(usedLink string) {
	v.Excuse("status of 401")
	v.Click(`[aria-label="Sign out"]`, "")
	v.See("h1", "Sign in")
	if tokens := v.hepor("token", "list"); strings.Contains(tokens, "dashboard") {
		v.Errorf("the session is left:\n%s", tokens)
	}
	v.Open(usedLink)
	v.See(".problem", "has been used")
	v.Review("sign-in")
}

// lookOnThroughAFollower signs a viewer in over HTTPS, with a token.
func (v visit) lookOnThroughAFollower(id string) {
	clientFile := v.TempDir() + "/client.yaml"
	v.hepor("user", "add", "vera", "--role", "viewer", "--client-file", clientFile)
	vera, err := client.Load(clientFile)
	must(v, err)
	status := ask[protocol.Status](v.terminal, "status")
	follower := status.Members[0]
	if follower.Name == status.Leader {
		follower = status.Members[1]
	}
	v.Open("https://" + follower.API + "/#/jobs/" + id)
	v.tabTo("input", "")
	v.Type("token: " + vera.Token + kb.Enter)
	v.See(".empty", "Only admin and administrators may read it")
	if strings.Contains(browser.Eval[string](v.Tab, "JSON.stringify(localStorage)"), vera.Token) {
		v.Error("the browser keeps the lasting token")
	}
	v.Click(".events a", "slow-1")
	v.See(".stat", "Power now")
	if v.Has(".heading button", "") {
		v.Error("a viewer is offered a change")
	}

	v.Open(v.hepor("dashboard", "--via", follower.API))
	v.Click("a", "slow-1")
	v.Click("button", "Drain")
	v.Click("dialog button", "Drain")
	v.See(".banner", "Drained")
	v.hepor("token", "revoke", browser.Eval[string](v.Tab, "JSON.parse(localStorage['hepor-session']).id"))
	v.See(".problem", "Your session has ended")
}
