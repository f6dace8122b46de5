package api

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// interrupted runs between before each read but the first.
type interrupted struct {
	*fakeCore
	reads   int
	between func()
}

func (i *interrupted) Read(ctx context.Context, read func(core.View)) error {
	i.reads++
	if i.reads > 1 {
		i.between()
	}
	return i.fakeCore.Read(ctx, read)
}

func TestALargeFleetIsCountedInPartsAndNotEachTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &fakeCore{fakeReplica: newFakeReplica()}
		var hosts state.Import
		for i := range hostsPerRead + 4 {
			hosts.Hosts = append(hosts.Hosts, state.Configure{Host: protocol.HostName(fmt.Sprint("h", i))})
		}
		must(m.Do(t.Context(), "", &hosts))
		remove := func(host protocol.HostName) { must(m.Do(t.Context(), "", &state.Remove{Host: host})) }
		var counter hostCounter
		expect := func(from core.Core, want int) {
			t.Helper()
			if got := must(counter.counts(t.Context(), from)).Hosts[protocol.PowerUnknown]; got != want {
				t.Errorf("counted %d hosts, want %d", got, want)
			}
		}
		// The first has been counted when it goes, and moves the others up. The last has not.
		expect(&interrupted{fakeCore: m, between: func() { remove("h0"); remove("h1003") }}, hostsPerRead+3)
		expect(m, hostsPerRead+3)
		// Counts that are a little old are given at once, and made anew behind the caller's back.
		time.Sleep(300 * time.Millisecond)
		expect(m, hostsPerRead+3)
		synctest.Wait()
		expect(m, hostsPerRead+2)
		remove("h2")
		remove("h3")
		time.Sleep(time.Second)
		expect(m, hostsPerRead)
		remove("h1")
		expect(m, hostsPerRead-1)
	})
}
