package yamlfile

import (
	"errors"
	"strings"
	"testing"
)

func TestAliasesAndMergesAreChargedForWhatTheyRepeat(t *testing.T) {
	long := strings.Repeat("x", 400_000)
	for name, text := range map[string]string{
		"text":   "name: &a " + long + "\nlist: [" + strings.Repeat("*a,", 150_000) + "]",
		"merges": "<<: [" + strings.Repeat("{name: a},", maxMerges+1) + "]",
		"nested": "<<: [&a {<<: [{name: a}, {name: a}, {name: a}]}, " + strings.Repeat("*a,", 10) + "]",
		"nulls":  "lists: [&a [" + strings.Repeat("~,", 1000) + "], " + strings.Repeat("*a,", 1000) + "]",
	} {
		var into struct {
			Name  string
			List  []string
			Lists [][]string
		}
		if err := Decode([]byte(text), &into); !errors.Is(err, errExpansion) {
			t.Errorf("%s gives %v", name, err)
		}
	}
	var each struct{ Items []struct{ Name string } }
	if err := Decode([]byte("items: [&a {name: a}, "+strings.Repeat("{<<: *a},", 1000)+"]"), &each); err != nil {
		t.Errorf("one merge into each of many values gives %v", err)
	}
}
