package presence

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/heporcloud/hepor/agent/internal/sysfs"
	"github.com/heporcloud/hepor/protocol"
)

// records reads the KEY=value files that logind keeps in one of its folders. That needs no D-Bus, and cannot hang.
func (s *Surveyor) records(folder string) []map[string]string {
	var records []map[string]string
	for _, path := range sysfs.Find(s.root, "run/systemd/"+folder+"/*") {
		if filepath.Ext(path) != "" {
			continue // Each record has a named pipe beside it.
		}
		record := map[string]string{}
		for line := range strings.Lines(sysfs.Text(path)) {
			key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
			record[key] = strings.Trim(value, `"`)
		}
		records = append(records, record)
	}
	return records
}

// sessions returns a blocker for each login, and whether one of them is at the host's own screen.
func (s *Surveyor) sessions() (blockers []protocol.Blocker, atConsole bool) {
	for _, session := range s.records("sessions") {
		// A closing session has been left, and what lingers of it is judged as any other process.
		if class := session["CLASS"]; class != "user" && class != "user-early" || session["STATE"] == "closing" {
			continue
		}
		cause := "a desktop session"
		switch kind := session["TYPE"]; {
		case session["SERVICE"] == "sshd":
			cause = "an ssh session"
		case kind == "tty":
			cause = "a console session"
		case kind != "x11" && kind != "wayland" && kind != "mir":
			continue
		}
		blockers = append(blockers, protocol.Blocker{Cause: cause, Owner: session["USER"]})
		atConsole = atConsole || session["REMOTE"] != "1"
	}
	return blockers, atConsole
}

func (s *Surveyor) inhibitors() []protocol.Blocker {
	var blockers []protocol.Blocker
	for _, inhibitor := range s.records("inhibit") {
		what := strings.Split(inhibitor["WHAT"], ":")
		if strings.HasPrefix(inhibitor["MODE"], "block") &&
			(slices.Contains(what, "shutdown") || slices.Contains(what, "sleep")) {
			uid, _ := strconv.ParseUint(inhibitor["UID"], 10, 32)
			blockers = append(blockers, protocol.Blocker{
				Cause: "a shutdown inhibitor (" + inhibitor["WHO"] + ": " + inhibitor["WHY"] + ")",
				Owner: s.ownerOf(uint32(uid)),
			})
		}
	}
	return blockers
}
