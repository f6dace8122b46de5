package main

import (
	"encoding/json"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/heporcloud/hepor/internal/testenv"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "agent" { // a shim is started under another name
		main()
	}
	testscript.Main(m, map[string]func(){"hepor": main, "sbatch": main, "squeue": main, "scancel": main, "scontrol": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("ARCH", runtime.GOARCH)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Values["t"] = testing.TB(t)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"eventually": eventually, "capture": capture, "unescape": unescape, "member": member,
		},
	})
}

// scriptTB fails a script, where testenv expects a test.
type scriptTB struct {
	testing.TB
	script *testscript.TestScript
}

func (s scriptTB) Fatalf(format string, args ...any) { s.script.Fatalf(format, args...) }

// eventually PATTERN PROGRAM ARG... runs a program until its stdout matches.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	testenv.Eventually(scriptTB{TB: ts.Value("t").(testing.TB), script: ts}, args[0]+" is printed", func() bool {
		return ts.Exec(args[1], args[2:]...) == nil && pattern.MatchString(ts.ReadFile("stdout"))
	})
}

// capture NAME FILE PATTERN sets a variable to the first group of a match.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[2]).FindStringSubmatch(ts.ReadFile(args[1]))
	if match == nil {
		ts.Fatalf("no match for %s in %s", args[2], args[1])
	}
	ts.Setenv(args[0], match[1])
}

// unescape FILE turns the \r, \0 and BOM that a script spells out into those characters.
func unescape(ts *testscript.TestScript, _ bool, args []string) {
	text := strings.NewReplacer(`\r`, "\r", `\0`, "\x00", "BOM", "\ufeff").Replace(ts.ReadFile(args[0]))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}

// member KEY JSON checks a member of the object on stdout.
func member(ts *testscript.TestScript, _ bool, args []string) {
	var object map[string]json.RawMessage
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &object))
	if got, err := json.Marshal(object[args[0]]); err != nil || string(got) != args[1] {
		ts.Fatalf("%s is %s, want %s", args[0], got, args[1])
	}
}
