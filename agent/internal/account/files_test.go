package account

import (
	"testing"

	"github.com/heporcloud/hepor/protocol/wire"
)

func TestOnlyAHostWithoutADirectoryHasCompleteFiles(t *testing.T) {
	for _, test := range []struct {
		passwd, nsswitch string
		complete         bool
	}{
		{"", "", true},
		{"", "passwd: files systemd # sss\ngroup: files [SUCCESS=merge] systemd\nhosts: dns\nnetgroup: nis", true},
		{"", "passwd: compat", true},
		{"root:x:0:0::/:\n+::::::", "passwd: compat", false},
		{"", "passwd: files sss", false},
		{"", "passwd: files\n group:\tfiles ldap", false},
	} {
		if got := parseFiles(test.passwd, "", "", test.nsswitch).Complete; got != test.complete {
			t.Errorf("with %q and %q, complete is %t", test.passwd, test.nsswitch, got)
		}
	}
}

func TestAccountsAreDescribedByTheHostsRules(t *testing.T) {
	files := parseFiles("ada:x:600:1::/home/ada:\n", "lab:x:1:\n", "#UID_MIN 9\nSYS_UID_MIN 100\nUID_MIN\t500\n", "")
	for _, test := range []struct {
		account Account
		group   string
		kind    wire.AccountKind
		local   bool
	}{
		{Account{Name: "ada", UID: 600}, "lab", wire.PersonalAccount, true},
		{Account{Name: "ada", UID: 600}, "faculty", wire.PersonalAccount, false},
		{Account{Name: "www", UID: 499}, "lab", wire.SystemAccount, false},
		{Account{Name: "unit", UID: 62000, Home: "/"}, "lab", wire.SystemAccount, false},
		{Account{Name: "bob", UID: 62000, Home: "/home/bob"}, "lab", wire.PersonalAccount, false},
	} {
		if got := files.Describe(test.account, []string{test.group}); got.Kind != test.kind || got.Local != test.local {
			t.Errorf("%+v in %s is %+v", test.account, test.group, got)
		}
	}
}
