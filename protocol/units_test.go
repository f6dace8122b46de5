package protocol

import (
	"encoding"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
)

type parser[T any] interface {
	*T
	encoding.TextUnmarshaler
}

// checkParser checks the texts that give values, and those that give errors with these words.
func checkParser[T comparable, P parser[T]](t *testing.T, good map[string]T, bad map[string]string) {
	t.Helper()
	for text, want := range good {
		var got T
		if err := P(&got).UnmarshalText([]byte(text)); err != nil || got != want {
			t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
		}
	}
	for text, words := range bad {
		if err := P(new(T)).UnmarshalText([]byte(text)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%q gives the error %v; want %q", text, err, words)
		}
	}
}

func TestDurations(t *testing.T) {
	const minute, hour = Duration(time.Minute), Duration(time.Hour)
	checkParser(t, map[string]Duration{
		"0": 0, "90s": 3 * minute / 2, "1h30m": 90 * minute, "1H 30 Min": 90 * minute, "1,5h": 90 * minute,
		"2 days": 48 * hour, "1w": 168 * hour, "01:30:00": 90 * minute, "2-03:00:00": 51 * hour, "250ms": minute / 240,
	}, map[string]string{
		"": "with a unit", "90": "with a unit", "10:30": "with a unit", "-1h": "with a unit", "3 moons": "not a unit of time",
		"51000d": "50 years", "1,500s": "thousands",
	})
}

func TestSizes(t *testing.T) {
	checkParser(t, map[string]Bytes{
		"0": 0, "512MiB": 512 * MiB, "4G": 4 * GiB, "4 gib": 4 * GiB, "4Gi": 4 * GiB, "4GB": 4e9, "1,5G": 1536 * MiB,
	}, map[string]string{
		"4": "no unit", "": "not a size", "-1G": "not a size", "4 cores": "not a size", "1,024M": "thousands",
		"9EiB": "not a size",
	})
}

func TestCores(t *testing.T) {
	checkParser(t, map[string]CPU{"4": 4 * Core, "0.5": 500, "0,25": 250, "2\n": 2 * Core, "0.001": Millicore},
		map[string]string{"-1": "cores", "NaN": "cores", "Inf": "cores", "0.0001": "cores", "500m": "cores"})
}

func TestNames(t *testing.T) {
	checkParser(t, map[string]Arch{"X86_64": AMD64, "aarch64": ARM64}, map[string]string{"sparc": "amd64 or arm64"})
	checkParser(t, map[string]JobID{"12": 12, "7\r\n": 7}, map[string]string{"-1": "job ID", "0x10": "job ID"})
	token := JoinToken{CA: strings.Repeat("a", 64), Secret: "s"}
	checkParser(t, map[string]JoinToken{token.String() + "\n": token}, map[string]string{token.String()[:60]: "whole"})
	for name, valid := range map[HostName]bool{"rack2-07": true, "": false, "A": false, "a.b": false, "*": false} {
		if err := name.Validate(); (err == nil) != valid {
			t.Errorf("the host name %q gives %v", name, err)
		}
	}
}

func TestUnitsAreNumbersInJSON(t *testing.T) {
	type units struct {
		Cores  CPU
		Memory Bytes
		Time   Duration
		ID     JobID
	}
	const text = `{"Cores":0.5,"Memory":1024,"Time":100.25,"ID":"7"}`
	want := units{Cores: 500, Memory: KiB, Time: Duration(100250 * time.Millisecond), ID: 7}
	var got units
	if err := json.Unmarshal([]byte(text), &got); err != nil || got != want {
		t.Errorf("read %+v, %v", got, err)
	}
	if written, err := json.Marshal(want); err != nil || string(written) != text {
		t.Errorf("wrote %s, %v", written, err)
	}
	for _, bad := range []string{`{"Time":1e300}`, `{"Time":"1h"}`, `{"Memory":1.5}`, `{"Cores":0.0001}`} {
		if json.Unmarshal([]byte(bad), &got) == nil {
			t.Errorf("%s is accepted", bad)
		}
	}
}

// fuzzRoundTrip checks that whatever parses is written, for a file and as JSON, so that it reads back the same.
func fuzzRoundTrip[T comparable, P parser[T]](f *testing.F, write func(T) string, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var value, fromText, fromJSON T
		if P(&value).UnmarshalText([]byte(text)) != nil {
			return
		}
		if err := P(&fromText).UnmarshalText([]byte(write(value))); err != nil || fromText != value {
			t.Errorf("%q is written as %q, which reads as %v, %v", text, write(value), fromText, err)
		}
		encoded, err := json.Marshal(value)
		if err != nil || json.Unmarshal(encoded, &fromJSON) != nil || fromJSON != value {
			t.Errorf("%q is %s in JSON, which reads as %v", text, encoded, fromJSON)
		}
	})
}

func FuzzDuration(f *testing.F) {
	fuzzRoundTrip(f, Duration.String, "0", "1h30m", "10m", "1.5ms", "2-03:00:10", "49 weeks", "0.000001s")
}

func FuzzCPU(f *testing.F) { fuzzRoundTrip(f, CPU.String, "0", "0.001", "16777216", "1e3", "0x1p4") }

func FuzzBytes(f *testing.F) {
	fuzzRoundTrip(f, func(b Bytes) string {
		text, _ := b.MarshalYAML()
		return fmt.Sprint(text)
	}, "0", "1b", "1.5GiB", "3GB", "1024T")
}

func FuzzWindow(f *testing.F) {
	fuzzRoundTrip(f, Window.String, "mon-fri 08:00-18:00", "sat,sun", "22:00-06:00", "fri-mon 0-24", "mo 8-8")
}
