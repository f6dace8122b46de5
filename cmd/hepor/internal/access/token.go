package access

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

func newTokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "token",
		Short:   "Make, list and revoke tokens",
		Example: "  hepor token create --label laptop --client-file laptop.yaml\n  hepor token list",
	}
	cmd.AddCommand(newTokenCreateCommand(), newTokenListCommand(), &cobra.Command{
		Use:     "revoke ID",
		Short:   "End a token or a join token at once",
		Example: "  hepor token revoke 3f9a0c41d2b7",
		Args:    cobra.ExactArgs(1),
		RunE: cli.Connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
			return c.RevokeToken(cmd.Context(), protocol.TokenID(args[0]))
		}),
	})
	return cmd
}

func newTokenCreateCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:     "create",
		Short:   "Make a token and print it, once",
		Long:    "Create makes a token for yourself, which ends no later than the one that you use now, or for another user.",
		Example: "  hepor token create --label laptop --client-file laptop.yaml\n  hepor token create --user ci --for 90d",
		Args:    cobra.NoArgs,
	})
	token := newTokenFlags(cmd)
	cmd.Flags().StringVar((*string)(&token.wanted.User), "user", "", "make it for this user, as an administrator")
	cmd.RunE = cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error { return token.create(cmd, c) })
	return cmd
}

type tokenFlags struct {
	wanted     protocol.TokenRequest
	clientFile string
}

func newTokenFlags(cmd *cobra.Command) *tokenFlags {
	f := &tokenFlags{}
	cmd.Flags().StringVar(&f.wanted.Label, "label", "", "what the token is for")
	cmd.Flags().Var(cli.TextFlag(&f.wanted.Lifetime, "duration"), "for",
		"how long the token lasts (default: until revoked)")
	cmd.Flags().StringVar(&f.clientFile, "client-file", "", "put the token into a new client `file` and do not print it")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if _, err := os.Lstat(f.clientFile); err == nil {
			return fmt.Errorf("%s exists, and its token would be lost; name a new file", f.clientFile)
		}
		return nil
	}
	return f
}

func (f *tokenFlags) create(cmd *cobra.Command, c *client.Client) error {
	token, err := c.CreateToken(cmd.Context(), f.wanted)
	if err != nil {
		return err
	}
	if f.clientFile == "" {
		return console.Report(cmd, token, func(out *console.Table) { out.Row(token.Secret) })
	}
	config, err := client.Find()
	if err == nil {
		config.Addresses, config.Token, token.Secret = c.Addresses(), token.Secret, ""
		err = config.Save(f.clientFile)
	}
	if err != nil {
		return errors.Join(err, c.RevokeToken(cmd.Context(), token.ID))
	}
	console.Progress(cmd, "wrote %s, with the token %s of %s", f.clientFile, token.ID, token.User)
	return console.Report(cmd, token, func(*console.Table) {})
}

func newTokenListCommand() *cobra.Command {
	return console.WithJSON(&cobra.Command{
		Use:     "list",
		Short:   "List your tokens, or as an administrator everybody's",
		Example: "  hepor token list",
		Args:    cobra.NoArgs,
		RunE: cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			tokens, err := c.Tokens(cmd.Context())
			if err != nil {
				return err
			}
			return console.Report(cmd, tokens, func(out *console.Table) {
				out.Row("ID", "USER", "JOINS HOSTS", "CREATED", "EXPIRES", "LABEL")
				for _, token := range tokens {
					out.Row(token.ID, console.OrBlank(token.User), console.YesNo(token.Join), console.Time(token.Created),
						console.Time(token.Expires), token.Label)
				}
			})
		}),
	})
}
