package protocol

import (
	"slices"
	"strings"
	"testing"
)

func TestArraysAreReadAndWrittenAsInSlurm(t *testing.T) {
	for text, want := range map[string]string{
		"0-15": "0-15", "5": "5", "8-20:4, 3,1 %2": "1,3,8-20:4%2", "1,1,2": "1-2", "[1-3]%0": "1-3", "": "",
		"3-1": "not an array", "1-5:0": "not an array", "-1": "not an array", "%2": "not an array", "1%x": "not an array",
		"0-999999999": "over the limit",
	} {
		var array Array
		if err := array.UnmarshalText([]byte(text)); err == nil && array.String() != want ||
			err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %q and %v, want %q", text, array, err, want)
		}
	}
}

func TestDependenciesAreReadAndWrittenAsInSlurm(t *testing.T) {
	for text, want := range map[string]string{
		"12": "afterok:12", "12, 13": "afterok:12,afterok:13",
		"AfterAny:1:2_3,singleton": "afterany:1,afterany:2_3,singleton",
		"after:1+5?aftercorr:2_*":  "after:1+5?aftercorr:2", "afterok:": "not a dependency", "before:1": "not a dependency",
		"afterok:1+5": "not a dependency", "1,2?3": "mixes", strings.Repeat("1,", 1001): "at most",
	} {
		var after Dependencies
		if err := after.UnmarshalText([]byte(text)); err == nil && after.String() != want ||
			err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives %q and %v, want %q", text, after, err, want)
		}
	}
}

func TestConstraints(t *testing.T) {
	for constraint, want := range map[Constraint]bool{
		"": true, "IB": true, "ib&old": false, "ib, rack=2": true, "old|ib": true, "!old": true, "ib|old&fast": false,
		"ib|(old&fast)": true, "!(ib|old)": false,
	} {
		if err := constraint.validate(); err != nil || constraint.Admits([]string{"ib", "rack=2"}) != want {
			t.Errorf("%q: want %t (%v)", constraint, want, err)
		}
	}
	for _, bad := range []Constraint{"a&", "(a", "a)", "a b", "a*2", "!", Constraint(strings.Repeat("(", 600))} {
		if bad.validate() == nil {
			t.Errorf("%.20q is taken", bad)
		}
	}
}

func FuzzArray(f *testing.F) {
	f.Add("1,3,8-20:4%2")
	f.Fuzz(func(t *testing.T, text string) {
		var first, second Array
		if first.UnmarshalText([]byte(text)) != nil {
			return
		}
		err := second.UnmarshalText([]byte(first.String()))
		if err != nil || !slices.Equal(first.indexes, second.indexes) || first.limit != second.limit {
			t.Errorf("%q became %q, and then %q (%v)", text, first, second, err)
		}
	})
}

func TestAJobIsCheckedByTheTypesOfItsOptions(t *testing.T) {
	file := JobFile{Command: []string{"id"}, Queueing: Queueing{Constraint: "a&("}}
	_, err := file.Spec(AMD64)
	checkRefusal(t, err, "constraint:")
}
