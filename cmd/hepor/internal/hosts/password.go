package hosts

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

// bmcLogin holds a BMC's user name, and where to read its password. The password is never an argument, since other
// users can read those.
type bmcLogin struct {
	username, passwordFile string
}

func newBMCLogin(cmd *cobra.Command) *bmcLogin {
	login := &bmcLogin{}
	cmd.Flags().StringVar(&login.username, "username", "", "the BMC's user; the password is then asked for")
	cmd.Flags().StringVar(&login.passwordFile, "password-file", "", "read the password from this `file`, or - for stdin")
	return login
}

// stdinTerminal returns the descriptor of stdin if a person is there.
func stdinTerminal(cmd *cobra.Command) (int, bool) {
	file, isFile := cmd.InOrStdin().(*os.File)
	if !isFile {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// password reads the password of a user, from the file, the terminal or stdin. Without a user there is none.
func (l *bmcLogin) password(cmd *cobra.Command, user string) (string, error) {
	descriptor, interactive := stdinTerminal(cmd)
	path := l.passwordFile
	switch {
	case user == "" && path != "":
		return "", errors.New("a password needs a user; give --username")
	case user == "":
		return "", nil
	case path == "" && interactive:
		return askPassword(cmd, descriptor, user)
	case path == "":
		path = "-"
	}
	text, err := cli.ReadText(cmd, path, protocol.KiB)
	if err != nil {
		return "", fmt.Errorf("read the password: %w", err)
	}
	password := strings.TrimRight(string(text), "\r\n")
	if password == "" || strings.Contains(password, "\n") {
		return "", fmt.Errorf("read the password of %s: expected one line, on stdin or in the --password-file", user)
	}
	return password, nil
}

func askPassword(cmd *cobra.Command, descriptor int, user string) (string, error) {
	before, err := term.GetState(descriptor)
	if err != nil {
		return "", err
	}
	defer fmt.Fprintln(cmd.ErrOrStderr())
	defer term.Restore(descriptor, before) //nolint:errcheck // It matters only after Ctrl-C, with nobody left to tell.
	fmt.Fprintf(cmd.ErrOrStderr(), "BMC password of %s: ", console.Escape(user))
	return readInterruptibly(cmd, func() (string, error) {
		password, err := term.ReadPassword(descriptor)
		return string(password), err
	})
}

// readInterruptibly lets Ctrl-C end a read from the terminal, which takes no context.
func readInterruptibly(cmd *cobra.Command, read func() (string, error)) (string, error) {
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-cmd.Context().Done():
		return "", cmd.Context().Err()
	}
}
