// Package account resolves Unix accounts through getent and id, which unlike a program without cgo also see LDAP and
// SSSD.
package account

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/heporcloud/hepor/internal/lazy"
)

// ErrUnknown means that the host has no such account.
var ErrUnknown = errors.New("no such account on this host")

// Account is a Unix account.
type Account struct {
	Name   string   `json:"name"`
	Home   string   `json:"home"`
	UID    uint32   `json:"uid"`
	GID    uint32   `json:"gid"`
	Groups []uint32 `json:"groups,omitempty"`
	shell  string
}

// Own returns the account of this process without asking any program, for a container may hold none.
func Own() Account {
	return Account{Name: os.Getenv("USER"), Home: os.Getenv("HOME"), UID: uint32(os.Geteuid()), GID: uint32(os.Getegid())}
}

// Entry resolves an account without its groups.
func Entry(ctx context.Context, name string) (Account, error) {
	account, err := lookUp(ctx, name)
	if err == nil && account.Name != name && strings.Trim(name, "0123456789") == "" {
		return account, fmt.Errorf("look up %q: %w", name, ErrUnknown) // getent took the name for a user ID.
	}
	return account, err
}

// ByName resolves an account and its groups.
func ByName(ctx context.Context, name string) (Account, error) {
	account, err := Entry(ctx, name)
	if err != nil {
		return account, err
	}
	groups, err := runProgram(ctx, "id", "-G", "--", name)
	for group := range strings.FieldsSeq(groups) {
		gid, bad := strconv.ParseUint(group, 10, 32)
		account.Groups, err = append(account.Groups, uint32(gid)), errors.Join(err, bad)
	}
	return account, err
}

// ByID resolves an account without its groups.
func ByID(ctx context.Context, uid uint32) (Account, error) {
	return lookUp(ctx, strconv.FormatUint(uint64(uid), 10))
}

// Shell returns an account's login shell, or /bin/sh if it has none that works here.
func Shell(ctx context.Context, uid uint32) string {
	account, _ := ByID(ctx, uid)
	name := filepath.Base(account.shell)
	if _, err := os.Stat(account.shell); err != nil || name == "nologin" || name == "false" {
		return "/bin/sh"
	}
	return account.shell
}

var namedID = lazy.Regexp(`(?:groups=|,)\d+\(([^)]*)\)`)

// GroupNames returns the names of an account's groups, which may hold spaces.
func GroupNames(ctx context.Context, name string) ([]string, error) {
	text, err := runProgram(ctx, "id", "--", name)
	var names []string
	for _, match := range namedID().FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names, err
}

func lookUp(ctx context.Context, key string) (Account, error) {
	const notFound = 2
	line, err := runProgram(ctx, "getent", "--", "passwd", key)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == notFound {
		err = ErrUnknown
	}
	if err != nil {
		return Account{}, fmt.Errorf("look up %q: %w", key, err)
	}
	field := strings.Split(line, ":")
	if len(field) != 7 {
		return Account{}, fmt.Errorf("look up %q: getent did not print one line of seven fields", key)
	}
	uid, badUID := strconv.ParseUint(field[2], 10, 32)
	gid, badGID := strconv.ParseUint(field[3], 10, 32)
	return Account{Name: field[0], Home: field[5], UID: uint32(uid), GID: uint32(gid), shell: field[6]},
		errors.Join(badUID, badGID)
}

func runProgram(ctx context.Context, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	command := exec.CommandContext(ctx, program, args...)
	command.Env = append(os.Environ(), "LC_ALL=C")
	text, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("run %s: %w", program, err)
	}
	return strings.TrimSpace(string(text)), nil
}
