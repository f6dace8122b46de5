package slurm

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/heporcloud/hepor/protocol"
)

func TestHostLists(t *testing.T) {
	for list, want := range map[string]string{
		"n[1-3,7],big": "n1 n2 n3 n7 big", "n[08-10]": "n08 n09 n10", "n[9-10]": "n9 n10", "x86-[2,1]": "x86-2 x86-1",
	} {
		hosts, err := ExpandHosts(list)
		if err != nil || strings.Join(hosts, " ") != want || CompressHosts(hosts) != list {
			t.Errorf("%s gives %v, %v, and back %s", list, hosts, err, CompressHosts(hosts))
		}
	}
	if hosts, _ := ExpandHosts("r[1-2]n[1-2]x"); strings.Join(hosts, " ") != "r1n1x r1n2x r2n1x r2n2x" {
		t.Errorf("two ranges give %v", hosts)
	}
	for _, bad := range []string{"n[1", "n]", "n[2-1]", "n[a]", "n[]", "n[[1]]", "[0-999][0-999]"} {
		if _, err := ExpandHosts(bad); err == nil {
			t.Errorf("%s is accepted", bad)
		}
	}
}

func TestACompressedListExpandsToItsHosts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hosts := rapid.SliceOf(rapid.StringMatching(`(a|b-|a1b)(0?[0189]{0,2}|1{12})`)).Draw(t, "hosts")
		if back, err := ExpandHosts(CompressHosts(hosts)); err != nil || !slices.Equal(back, hosts) {
			t.Fatalf("%s gives %v, %v", CompressHosts(hosts), back, err)
		}
	})
}

func TestFileNames(t *testing.T) {
	job := Job{ID: 14, ArrayID: 12, Index: 7, Name: "%j", User: "ann", Hosts: []Host{{Name: "a"}, {Name: "b"}}}
	for pattern, want := range map[string]string{
		"%A_%3a-%j-%x-%u": "12_007-14-%j-ann", "%J.%s.%2t.%n.%N": "14.3.3.05.1.b", "%%j%q%": "%j%q%", `a\%j`: "a%j",
	} {
		if got := job.FileName(pattern, Rank{Step: 3, Number: 5, Host: 1}); got != want {
			t.Errorf("%s gives %s, want %s", pattern, got, want)
		}
	}
}

func TestAJobIsToldOfMemoryThatItDidNotAskFor(t *testing.T) {
	spec := protocol.JobSpec{Memory: 2 * protocol.GiB, Slurm: &protocol.SlurmJob{}}
	if got := Variables(Job{Hosts: []Host{{Name: "a"}}}, 0, &spec, 0)["SLURM_MEM_PER_NODE"]; got != "2048" {
		t.Errorf("SLURM_MEM_PER_NODE is %q", got)
	}
}

func TestExport(t *testing.T) {
	from := map[string]string{"A": "1", "B": "2", "SLURM_X": "3"}
	for list, want := range map[string]map[string]string{
		"": from, "NONE": {"SLURM_X": "3"}, "A,C=4,D": {"A": "1", "C": "4", "SLURM_X": "3"},
		"all,A=x=y": {"A": "x=y", "B": "2", "SLURM_X": "3"},
	} {
		if got := Export(list, from); !maps.Equal(got, want) {
			t.Errorf("%q gives %v", list, got)
		}
	}
}
