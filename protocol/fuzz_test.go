package protocol

import (
	"encoding"
	"encoding/json"
	"reflect"
	"testing"
)

func FuzzDependencies(f *testing.F) {
	for _, text := range []string{"12", "afterok:12:13,afterany:14_2", "after:3+10?singleton", "aftercorr:7"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var first, second Dependencies
		if first.UnmarshalText([]byte(text)) != nil {
			return
		}
		err := second.UnmarshalText([]byte(first.String()))
		if err != nil || !reflect.DeepEqual(first.List, second.List) || len(first.List) > 1 && first.Any != second.Any {
			t.Errorf("%q became %q, and then %q (%v)", text, first, second, err)
		}
	})
}

// FuzzConstraint requires that brackets change nothing, and that a constraint means the same beside itself.
func FuzzConstraint(f *testing.F) {
	for _, text := range []string{"a", "a&b", "(a|c)&b", "[a|b]", "a,b"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c := Constraint(text)
		if c == "" || c.validate() != nil {
			return
		}
		for _, same := range []Constraint{"(" + c + ")", "(" + c + ")&(" + c + ")", "(" + c + ")|(" + c + ")"} {
			for _, labels := range [][]string{nil, {"a"}, {"b", "c"}, {"a", "b"}} {
				if same.validate() == nil && same.Admits(labels) != c.Admits(labels) {
					t.Errorf("%q and %q differ on %q", c, same, labels)
				}
			}
		}
	})
}

// FuzzEntries requires that whatever the short forms of a job file accept can be sent, which NaN cannot.
func FuzzEntries(f *testing.F) {
	for _, text := range []string{
		"/data:/mnt:ro", "8080:80/udp", "USR1@60", "2-10", "80%", "0.5", "http:/health", `requests{code="200"}`,
		`sh -c 'echo "a b"'`, "NaN", "arm64", "debian:12",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, entry := range []encoding.TextUnmarshaler{
			new(GuestEntry), new(MountEntry), new(PortEntry), new(RestartEntry), new(CommandLine), new(JobID), new(Arch),
			new(Fraction), new(WarningEntry), new(Platform), new(JoinToken), new(ReplicasEntry), new(Utilisation),
			new(HealthEntry), new(LoadEntry),
		} {
			if entry.UnmarshalText([]byte(text)) != nil {
				continue
			}
			if _, err := json.Marshal(entry); err != nil {
				t.Errorf("%T took %q: %v", entry, text, err)
			}
		}
	})
}
