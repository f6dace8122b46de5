package protocol_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/protocol"
)

func TestWorkloadPatternsSelectByKindAndName(t *testing.T) {
	pod := protocol.Workload{Kind: protocol.WorkloadPod, Name: "kube-system/kube-proxy-x7k2p"}
	for pattern, want := range map[string]bool{
		"pod:kube-system/kube-proxy-x7k2p": true, "pod:kube-system/*": true, "pod:*": true, "pod:*proxy-?????": true,
		"pod:kube-system": false, "pod:default/*": false, "container:*": false,
	} {
		patterns := protocol.WorkloadPatterns{"vm:other", pattern}
		if err := patterns.Validate(); err != nil || patterns.Match(pod) != want {
			t.Errorf("%q: matches %t, with the error %v", pattern, !want, err)
		}
	}
}

func TestMalformedWorkloadPatternsAreRefused(t *testing.T) {
	for _, patterns := range []protocol.WorkloadPatterns{
		{"cadvisor"}, {"container:"}, {"docker:cadvisor"}, {"container:a[b"}, {"vm:" + strings.Repeat("*", 200)},
		slices.Repeat([]string{"vm:a"}, 65),
	} {
		if err := (&protocol.HostConfig{Ignore: patterns}).Validate(); err == nil {
			t.Errorf("%q was accepted", patterns)
		}
	}
}
