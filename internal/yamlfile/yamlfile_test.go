package yamlfile

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

type size struct {
	Memory protocol.Bytes `yaml:"memory"`
	Count  int            `yaml:"count"`
}

type file struct {
	size      `yaml:",inline"`
	Name      string            `yaml:"name"`
	TimeLimit protocol.Duration `yaml:"time_limit"`
	Gang      bool              `yaml:"gang"`
	Watts     protocol.Curve    `yaml:"watts"`
	Words     []string          `yaml:"words"`
	Env       map[string]string `yaml:"env"`
	Boot      *size             `yaml:"boot"`
	Parts     []file            `yaml:"parts"`
	Hidden    string            `yaml:"-"`
}

func TestSpellingMakesNoDifference(t *testing.T) {
	want := file{Name: "007", TimeLimit: protocol.Duration(time.Hour), Gang: true, Words: []string{"a"}}
	want.Count = 10
	for _, text := range []string{
		"name: '007'\ntime_limit: 1h\ngang: true\nwords: [a]\ncount: 10\n",
		"\ufeffname: 007\r\ntime_limit: 1h\r\ngang: true\r\nwords:\r\n- a\r\ncount: 10",
		"---\n# a note\nNAME: 007\nTime-Limit: 60 min\ngang: Yes\nwords: a\ncount: 010\nboot:\n---\n",
		`{"name": "007", "timeLimit": "01:00:00", "gang": "on", "words": ["a"], "count": "10"}`,
	} {
		var got file
		if err := Decode([]byte(text), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
}

func TestTextStaysAsItWasTyped(t *testing.T) {
	var got file
	err := Decode([]byte("words: [null, ~, 1.10, no]\nenv: {Path: 0x10, PATH: 1e3, EMPTY: }"), &got)
	want := file{
		Words: []string{"null", "~", "1.10", "no"}, Env: map[string]string{"Path": "0x10", "PATH": "1e3", "EMPTY": ""},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestDefaultsAliasesAndMerges(t *testing.T) {
	got := file{Name: "default"}
	err := Read(strings.NewReader("boot: &base {memory: 1GiB, count: 2}\nparts:\n- {count: 3, <<: *base}\n- *base"), &got)
	if err != nil || got.Name != "default" ||
		got.Parts[0].size != (size{protocol.GiB, 3}) || got.Parts[1].size != (size{protocol.GiB, 2}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func aliasBomb() string {
	text := "parts:\n- &a0 {}\n"
	for i := range 9 {
		text += fmt.Sprintf("- &a%d {parts: [%s]}\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	return text
}

func TestErrorsNameThePlaceAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"name: a\nmemroy: 1GiB":          `line 2: unknown key "memroy"; did you mean "memory"?`,
		"time: 1h":                       `did you mean "time_limit"?`,
		"hidden: x":                      `the keys here are memory, count, name`,
		"parts:\n- {}\n- boot:\n   x: 1": `line 4: parts[2].boot: unknown key "x"`,
		"\nmemory: 4":                    `line 2: memory: "4" has no unit`,
		"boot: {memory: 4 parsecs}":      `line 1: boot.memory: "4 parsecs" is not a size`,
		"time_limit: 10:30":              `line 1: time_limit: "10:30" is not a duration`,
		"count: 1.5":                     `count: "1.5" is not a whole number`,
		"watts: [1, .nan]":               `watts[2]: ".nan" is not a plain number`,
		"gang: maybe":                    `neither true nor false`,
		"name: a\nName: b":               `line 2: "name" is set again; it was set on line 1`,
		"env: {A: 1, A: 2}":              `"A" is set again`,
		"name: [a]":                      `name: expected one value, found a list`,
		"words: [echo a: b]":             `in quotes`,
		"just text":                      `line 1: expected "key: value" lines`,
		"name: a\n---\nname: b":          `line 2: a second document`,
		"boot:\n\tcount: 1":              `not tabs`,
		"name:\u00a0a\ncount: 1":         `no-break spaces`,
		"name: 'open":                    `not valid YAML`,
		"parts: &self [{parts: *self}]":  `nests too deeply`,
		aliasBomb():                      `aliases expand too far`,
		strings.Repeat("#", MaxBytes+1):  `over the limit of 4 MiB`,
	} {
		if err := Read(strings.NewReader(text), new(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives %v, want %s", text, err, want)
		}
	}
}

func TestSet(t *testing.T) {
	got := file{Name: "old", Gang: true, Watts: protocol.Curve{1, 2, 3}}
	for key, value := range map[string]string{"Boot.Memory": "2GiB", "name": "", "watts": "[5, 6]"} {
		if err := Set(&got, key, value); err != nil {
			t.Fatal(err)
		}
	}
	want := file{Gang: true, Watts: protocol.Curve{5, 6}, Boot: &size{Memory: 2 * protocol.GiB}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	for key, want := range map[string]string{"count": `count: "x" is not`, "name.x": "unknown", "gnag": `"gang"?`} {
		if err := Set(&got, key, "x"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("setting %s gives %v", key, err)
		}
	}
}

func FuzzDecodeNeverPanics(f *testing.F) {
	for _, seed := range []string{"", "<<: 1", "<<: [*a]", "? [a]\n: b", "env: {~: ~}", "&a {<<: *a}", "!!binary x"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(_ *testing.T, data []byte) { _ = Decode(data, new(file)) })
}
