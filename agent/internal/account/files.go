package account

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/heporcloud/hepor/protocol/wire"
)

// The files of the host's own accounts and groups.
const (
	PasswdFile = "/etc/passwd"
	GroupFile  = "/etc/group"
)

// systemd assigns the user IDs of this range to services, whose home is then "/". An LDAP directory may use them for
// people.
const firstDynamicUID, lastDynamicUID = 61184, 65519

// Files is what the host's own files say about accounts. One that cannot be read counts as empty.
type Files struct {
	accounts, groups map[string]bool
	minUID           uint32
	// Complete is set if no account or group can come from anywhere else.
	Complete bool
}

// ReadFiles reads the files as they are now.
func ReadFiles() Files {
	read := func(path string) string {
		text, _ := os.ReadFile(path)
		return string(text)
	}
	return parseFiles(read(PasswdFile), read(GroupFile), read("/etc/login.defs"), read("/etc/nsswitch.conf"))
}

func parseFiles(passwd, group, loginDefs, nsswitch string) Files {
	files := Files{accounts: namesIn(passwd), groups: namesIn(group), minUID: wire.UsualMinUID, Complete: true}
	for line := range strings.Lines(loginDefs) {
		if words := strings.Fields(line); len(words) >= 2 && words[0] == "UID_MIN" {
			if uid, err := strconv.ParseUint(words[1], 0, 32); err == nil {
				files.minUID = uint32(uid)
			}
		}
	}
	includesNIS := strings.Contains("\n"+passwd+"\n"+group, "\n+")
	for line := range strings.Lines(nsswitch) {
		line, _, _ = strings.Cut(line, "#")
		database, sources, _ := strings.Cut(line, ":")
		if !slices.Contains([]string{"passwd", "group", "initgroups"}, strings.TrimSpace(database)) {
			continue
		}
		for source := range strings.FieldsSeq(sources) {
			isAction := strings.Contains(source, "=")
			if !isAction && source != "files" && source != "systemd" && (source != "compat" || includesNIS) {
				files.Complete = false
			}
		}
	}
	return files
}

func namesIn(file string) map[string]bool {
	names := map[string]bool{}
	for line := range strings.Lines(file) {
		if name, _, isEntry := strings.Cut(line, ":"); isEntry {
			names[name] = true
		}
	}
	return names
}

// Lists reports whether an account is in PasswdFile.
func (f Files) Lists(name string) bool { return f.accounts[name] }

// Describe builds what the leader is told about an account and its groups.
func (f Files) Describe(account Account, groups []string) wire.LoginRequest {
	who := wire.LoginRequest{Account: account.Name, UID: account.UID, Groups: groups, Kind: wire.PersonalAccount}
	dynamic := account.UID >= firstDynamicUID && account.UID <= lastDynamicUID && account.Home == "/"
	if account.UID < f.minUID || dynamic {
		who.Kind = wire.SystemAccount
	}
	who.Local = f.Lists(account.Name) && !slices.ContainsFunc(groups, func(group string) bool { return !f.groups[group] })
	return who
}
