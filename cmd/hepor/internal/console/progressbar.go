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

// ProgressBar shows how far a long count has got, on stderr: as a bar on a terminal, and otherwise as ever rarer lines.
type ProgressBar struct {
	cmd *cobra.Command
	// label describes the work, such as "replaying".
	label    string
	terminal bool
	began    time.Time
	nextLine time.Duration
	bar      *progressbar.ProgressBar
}

func NewProgressBar(cmd *cobra.Command, doing string) *ProgressBar {
	file, isFile := cmd.ErrOrStderr().(*os.File)
	return &ProgressBar{
		cmd: cmd, label: doing, terminal: isFile && term.IsTerminal(int(file.Fd())), began: time.Now(), nextLine: lineEvery,
	}
}

func (m *ProgressBar) Update(done, total int) {
	switch elapsed := time.Since(m.began); {
	case m.terminal && elapsed >= barAfter:
		if m.bar == nil {
			m.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(m.cmd.ErrOrStderr()),
				progressbar.OptionSetDescription(m.label), progressbar.OptionThrottle(100*time.Millisecond),
				progressbar.OptionSetWidth(30), progressbar.OptionClearOnFinish())
		}
		_ = m.bar.Set(done)
	case !m.terminal && elapsed >= m.nextLine:
		Progress(m.cmd, "%s: %d%% after %s", m.label, 100*done/total, Duration(elapsed))
		m.nextLine = elapsed + max(lineEvery, elapsed/4)
	}
}

func (m *ProgressBar) Clear() {
	if m.bar != nil {
		_ = m.bar.Clear()
	}
}
