package root

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/heporcloud/hepor/internal/version"
)

func newManCommand() *cobra.Command {
	return &cobra.Command{
		Use: "man FOLDER", Short: "Write a man page for each command", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			root := newCommand()
			root.InitDefaultCompletionCmd()
			root.DisableAutoGenTag = true
			escapeUsage(root)
			header := &doc.GenManHeader{Section: "1", Source: "Hepor " + version.String(), Manual: "Hepor Manual"}
			return doc.GenManTree(root, header, args[0])
		},
	}
}

// escapeUsage keeps "[flags] (FILE)" from being read as a link, for the pages are made by way of Markdown.
func escapeUsage(command *cobra.Command) {
	command.Use = strings.ReplaceAll(command.Use, "] (", `] \(`)
	for _, child := range command.Commands() {
		escapeUsage(child)
	}
}
