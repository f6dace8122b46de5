package account

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Shell returns an account's login shell, or /bin/sh if it has none that works here.
func Shell(ctx context.Context, uid uint32) string {
	line, _ := ask(ctx, "getent", "--", "passwd", strconv.FormatUint(uint64(uid), 10))
	shell := line[strings.LastIndexByte(line, ':')+1:]
	if _, err := os.Stat(shell); err != nil || filepath.Base(shell) == "nologin" || filepath.Base(shell) == "false" {
		return "/bin/sh"
	}
	return shell
}
