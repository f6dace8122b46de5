package protocol_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/internal/yamlfile"
	"github.com/heporcloud/hepor/protocol"
)

// parse reads a job file whose lines are joined by "; ".
func parse(text string, arguments ...string) (protocol.JobSpec, error) {
	var file protocol.JobFile
	if err := yamlfile.Decode([]byte(strings.ReplaceAll(text, "; ", "\n")), &file); err != nil {
		return protocol.JobSpec{}, err
	}
	return file.Spec(protocol.AMD64, arguments...)
}

func TestDefaultsFollowFromWhatAJobNames(t *testing.T) {
	for text, wants := range map[string][]string{
		"image: debian:12":                  {`"platforms":["container"]`, `"name":"container"`, `"memory_bytes":0`},
		"vm: /d.qcow2":                      {`"platforms":["vm"]`, `"name":"vm"`, `"memory_bytes":536870912`},
		"image: a; platform: VM_Container":  {`"platforms":["vm-container"]`, `"memory_bytes":536870912`},
		"command: a; restartable: true":     {`"platforms":["process"]`, `{"signal":"TERM","grace_s":30}`},
		"variants: {aarch64: {image: a}}":   {`"platforms":["container"]`, `"arch":["arm64"]`},
		"image: a; variants: {arm64: {}}":   {`"arch":["amd64","arm64"]`},
		"image: a; ports: 80; mounts: /d/.": {`{"host":80,"task":80}`, `{"source":"/d","target":"/d"}`},

		"image: a; arch: amd64; variants: {arm64: {image: b}}": {`"arch":["amd64"]`},
	} {
		spec, err := parse(text)
		got, _ := json.Marshal(spec)
		for _, want := range wants {
			if err != nil || !strings.Contains(string(got), want) {
				t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
			}
		}
	}
}

func TestShortAndLongSpellingsAgree(t *testing.T) {
	for short, long := range map[string]string{
		"image: a; ports: [8080:80/TCP, 22]":    "image: a; ports: [{host: 8080, task: 80}, {host: 22, task: 22}]",
		"image: a; mounts: [/a/:/b:RO, /c:rw]":  "image: a; mounts: [{source: /a, target: /b, read_only: yes}, {source: /c}]",
		"image: a; restartable: sigusr1":        "image: a; restartable: {signal: USR1, grace: 30s}",
		"image: a; restartable: no":             "image: a; platforms: [container]",
		"vm: /d":                                "vm: {disk: /d}",
		"image: Reg.example:5000/a/b_c:V1@x:0f": "image: 'Reg.example:5000/a/b_c:V1@x:0f'",
	} {
		a, badShort := parse(short)
		b, badLong := parse(long)
		if badShort != nil || badLong != nil || !reflect.DeepEqual(a, b) {
			t.Errorf("%s: got %+v, %v; want %+v, %v", short, a, badShort, b, badLong)
		}
	}
}

func TestArgumentsFollowEachVariantsCommand(t *testing.T) {
	spec, err := parse("variants: {arm64: {command: [arm]}}", "x")
	if got := spec.For(protocol.ARM64).Command; err != nil || strings.Join(got, " ") != "arm x" || len(spec.Arch) != 1 {
		t.Errorf("got %q on %v, %v", got, spec.Arch, err)
	}
}

func TestInvalidPlatformJobsNameTheKey(t *testing.T) {
	for text, words := range map[string]string{
		"command: a; platform: container":                                "give it an image",
		"image: a; platforms: [container, process]":                      "give it a command",
		"image: a; platforms: [container, vm]":                           "give it a vm",
		"arch: [amd64, arm64]; variants: {arm64: {image: a}}":            "on amd64: give it an image",
		"command: a; image: a; platform: process":                        "image: it would not be used",
		"image: a; vm: /d":                                               "image: it would not be used",
		"image: a; vm: /d; platform: container":                          "vm: it would not be used",
		"image: a; platform: container; platforms: container":            "not both",
		"image: a; platforms: [container, container]":                    "at most once",
		"image: a; platform: docker":                                     "not a platform",
		"image: Debian":                                                  "image:",
		"image: ../../info":                                              "image:",
		"image: a; variants: {arm64: {image: 'a b'}}":                    "variants.arm64.image:",
		"script: a; variants: {arm64: {command: b}}":                     "not both",
		"vm: {cloud_init: a}":                                            "a disk or a kernel",
		"vm: {disk: /d, append: quiet}":                                  "need a kernel",
		"vm: disk.qcow2":                                                 "starts with /",
		"vm: /a/../b":                                                    "starts with /",
		`vm: {kernel: /k, append: "a\nb"}`:                               "one line",
		`vm: {disk: /d, cloud_init: "\0"}`:                               "NUL",
		"vm: {disk: /d, cloud_init_file: f}":                             "cloud_init_file",
		"vm: /d; memory: 32MiB":                                          "a VM needs",
		"image: a; memory: 2MiB":                                         "a container needs",
		"image: a; platform: vm-container; mounts: /d":                   "a VM cannot",
		"command: a; mounts: /d":                                         "only a container",
		"image: a; mounts: data:/d":                                      "starts with /",
		"image: a; mounts: /a:/b:z":                                      "not a mount",
		"image: a; mounts: /a:/hepor/work":                               "/hepor",
		"image: a; mounts: [/a:/c, /b:/c/]":                              "target of two",
		"command: a; ports: 80":                                          "only a container or VM",
		"image: a; ports: [80:1, 80:2]":                                  "twice",
		"image: a; ports: 0":                                             "from 1 to 65535",
		"vm: /d; ports: [8022:22, 80]":                                   "such as 8080:80",
		"image: a; platform: [container, vm-container]; ports: 1023":     "below 1024",
		"image: a; ports: 65536":                                         "not a TCP port",
		"image: a; ports: 53/udp":                                        "not a TCP port",
		"command: a; restartable: KILL":                                  "restartable.signal",
		"command: a; restartable: {grace: 2h}":                           "restartable.grace",
		"vm: {disk: /d, cloud_init: " + strings.Repeat("x", 1<<19) + "}": "over the limit",
	} {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%.80s: got %v, want %q", text, err, words)
		}
	}
}

func TestValidatingAPlainJobAllocatesNothing(t *testing.T) {
	spec := protocol.JobSpec{Command: []string{"true"}}.WithDefaults(protocol.AMD64)
	if count := testing.AllocsPerRun(10, func() { _ = spec.Validate() }); count != 0 {
		t.Errorf("it allocates %v times", count)
	}
}

func TestAVMGetsNoLowPortWithoutAJobFileEither(t *testing.T) {
	spec := protocol.JobSpec{Guest: &protocol.Guest{Disk: "/disk"}, Ports: []protocol.Port{{Host: 80, Task: 80}}}
	spec = spec.WithDefaults(protocol.AMD64)
	if err := spec.Validate(); err == nil || !strings.Contains(err.Error(), "8080:80") {
		t.Errorf("got %v, want a refusal that suggests 8080:80", err)
	}
}
