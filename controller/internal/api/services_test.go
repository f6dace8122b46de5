package api

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func webService(secret string) protocol.JobSpec {
	spec := command("serve", secret)
	spec.Env, spec.Service = map[string]string{"KEY": secret}, &protocol.ServiceSpec{}
	return spec
}

func TestOnlyItsOwnerUpdatesAServiceAndNobodySeesItsContent(t *testing.T) {
	l := newTestCluster(t)
	ada, bo, ctx := l.user("ada"), l.user("bo"), t.Context()
	id, batch := must(ada.Submit(ctx, webService("first-secret"))), must(ada.Submit(ctx, command("work")))

	l.refused(failure(bo.ScaleService(ctx, id, protocol.Scale{Max: 2})), protocol.Forbidden, "is ada's")
	l.refused(failure(bo.RollBack(ctx, id)), protocol.Forbidden, "is ada's")
	l.refused(failure(l.admin.UpdateService(ctx, id, webService("other"))), protocol.Forbidden, "only they")
	l.refused(failure(ada.UpdateService(ctx, id, command("work"))), protocol.Invalid, "only be updated to a service")
	l.refused(failure(ada.ScaleService(ctx, id, protocol.Scale{Min: 3})), protocol.Invalid, "under the minimum")
	l.refused(failure(ada.Service(ctx, batch)), protocol.NotFound, "not a service")
	l.refused(failure(ada.Discover(ctx, batch, "")), protocol.NotFound, "not a service")
	l.refused(failure(ada.RollBack(ctx, batch)), protocol.NotFound, "not a running service")

	if scaled := must(l.admin.ScaleService(ctx, id, protocol.Scale{Max: 2})); scaled.Min != 1 || scaled.Max != 2 {
		t.Errorf("the service is %+v", scaled)
	}
	if updated := must(ada.UpdateService(ctx, id, webService("second-secret"))); updated.Revision != 2 {
		t.Errorf("the service is %+v", updated)
	}
	viewer := l.token("cy", protocol.RoleViewer)
	for _, path := range []string{"/v1/services", "/v1/services/1/backends", "/v1/jobs/1/explanation"} {
		if text := must(l.first.raw(viewer, http.MethodGet, path, "")); strings.Contains(text, "secret") {
			t.Errorf("%s gives %s", path, text)
		}
	}
	if text := must(l.first.raw(viewer, http.MethodGet, "/v1/discovery/prometheus?name=none", "")); text != "[]\n" {
		t.Errorf("no targets are %q", text)
	}
}

func TestAnUpdateComparesContentWithThePartitionsDefaults(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	setDefault := func(fakeReplica protocol.Bytes) {
		settings := must(l.admin.Settings(ctx))
		settings.Partitions = []protocol.Partition{{Name: "all", Default: true, DefaultMemory: fakeReplica}}
		l.ok(l.admin.SetSettings(ctx, settings))
	}
	config := must(l.admin.Host(ctx, "h1")).Config
	config.Groups = []string{"all"}
	l.ok(l.admin.ConfigureHosts(ctx, protocol.HostSetup{Name: "h1", Config: config}))
	setDefault(protocol.MiB)
	id := must(l.admin.Submit(ctx, webService("same")))
	if updated := must(l.admin.UpdateService(ctx, id, webService("same"))); updated.Revision != 1 {
		t.Errorf("the same content has the revision %d", updated.Revision)
	}
	setDefault(2 * protocol.MiB)
	if updated := must(l.admin.UpdateService(ctx, id, webService("same"))); updated.Revision != 2 {
		t.Errorf("another default has the revision %d", updated.Revision)
	}
}

func TestReplicasAreWeighedByCapacityOrElseByClock(t *testing.T) {
	hosts := []*state.Host{
		{Facts: protocol.HostFacts{Model: "big", MHz: 3000}}, {Facts: protocol.HostFacts{Model: "small", MHz: 1500}},
	}
	job := &state.Job{}
	job.Spec.Service = &protocol.ServiceSpec{Capacity: map[string]float64{"big": 900}}
	if got := weights(job, hosts); !slices.Equal(got, []int{100, 50}) {
		t.Errorf("by clock the weights are %v", got)
	}
	job.Demand = &state.Demand{Source: job.LoadUnit(), Capacity: map[string]state.MilliLoad{"big": 1, "small": 90_000}}
	if got := weights(job, hosts); !slices.Equal(got, []int{100, 10}) {
		t.Errorf("by capacity the weights are %v", got)
	}
}

func TestOnlyAnAddressPassesFromAnAgent(t *testing.T) {
	for reported, want := range map[string]string{
		"10.0.0.1:80": "10.0.0.1:80", "[fe80::1%;}]:80": "[fe80::1]:80", "10.0.0.1:80; evil": "invalid AddrPort",
	} {
		replica := &state.Replica{ReplicaReport: protocol.ReplicaReport{Address: reported}}
		if got := addressOf(replica).String(); got != want {
			t.Errorf("%q gives %q", reported, got)
		}
	}
}
