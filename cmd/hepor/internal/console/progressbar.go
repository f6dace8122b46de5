package console

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// A run that is over within these times shows no progress at all.
const (
	barAfter  = 500 * time.Millisecond
	lineEvery = 5 * time.Second
)

// ProgressBar shows the progress of a long operation on stderr: as a bar on a terminal, and otherwise as lines at
// growing intervals.
type ProgressBar struct {
	cmd *cobra.Command
	// label describes the work, such as "replaying".
	label    string
	terminal bool
	began    time.Time
	nextLine time.Duration
	bar      *progressbar.ProgressBar
}

// NewProgressBar returns a bar whose clock starts now. The label describes the work, such as "replaying".
func NewProgressBar(cmd *cobra.Command, label string) *ProgressBar {
	file, isFile := cmd.ErrOrStderr().(*os.File)
	return &ProgressBar{
		cmd: cmd, label: label, terminal: isFile && term.IsTerminal(int(file.Fd())), began: time.Now(), nextLine: lineEvery,
	}
}

// Update records that done of total items are done.
func (b *ProgressBar) Update(done, total int) {
	switch elapsed := time.Since(b.began); {
	case b.terminal && elapsed >= barAfter:
		if b.bar == nil {
			b.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(b.cmd.ErrOrStderr()),
				progressbar.OptionSetDescription(b.label), progressbar.OptionThrottle(100*time.Millisecond),
				progressbar.OptionSetWidth(30), progressbar.OptionClearOnFinish())
		}
		_ = b.bar.Set(done)
	case !b.terminal && elapsed >= b.nextLine:
		Progress(b.cmd, "%s: %d%% after %s", b.label, 100*done/total, Duration(elapsed))
		b.nextLine = elapsed + max(lineEvery, elapsed/4)
	}
}

// Clear removes the bar from the terminal, before the result is printed.
func (b *ProgressBar) Clear() {
	if b.bar != nil {
		_ = b.bar.Clear()
	}
}
