package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/internal/table"
	"github.com/heporcloud/hepor/protocol"
)

// OpenInput opens a file, or stdin for "-".
func OpenInput(cmd *cobra.Command, path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	return os.Open(path)
}

// ReadText returns a file's text. Past the limit it returns what it has read, with an error.
func ReadText(cmd *cobra.Command, path string, limit protocol.Bytes) ([]byte, error) {
	source, err := OpenInput(cmd, path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	text, err := io.ReadAll(io.LimitReader(table.Text(source), int64(limit)+1))
	if len(text) > int(limit) {
		err = fmt.Errorf("%s is over the limit of %v", path, limit)
	}
	return text, err
}

// SameFile reports whether both paths name one existing file.
func SameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
