package access

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

func newUserCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "user",
		Short: "Manage users and their roles",
		Long: "A viewer sees hosts and jobs, a user also runs jobs and wakes hosts, and an admin does everything.\n" +
			`People who can run "hepor login" need not be added.`,
		Example: "  hepor user group wheel admin\n  hepor user add ci --account builder",
	}
	cmd.AddCommand(newUserAddCommand(), newUserRoleCommand(), newUserListCommand(), newUserGroupCommand(), &cobra.Command{
		Use:   "remove NAME",
		Short: "Remove a user and their tokens",
		Long: "Remove holds the user's jobs for good, and leaves their running tasks running. A later user of that name\n" +
			`gets nothing of theirs. To keep somebody from logging in again, give them the role "none" instead.`,
		Example: "  hepor user remove ci",
		Args:    cobra.ExactArgs(1),
		RunE: cli.Connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
			err := c.RemoveUser(cmd.Context(), protocol.UserName(args[0]))
			if err == nil {
				printRevokedJobs(cmd, c, protocol.UserName(args[0]))
			}
			return err
		}),
	})
	return cmd
}

func parseRole(text string) protocol.Role { return protocol.Role(strings.ToLower(text)) }

func newUserAddCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:     "add NAME",
		Short:   "Add a user and print their first token",
		Example: "  hepor user add ci --account builder --client-file ci.yaml\n  hepor user add wallboard --role viewer",
		Args:    cobra.ExactArgs(1),
	})
	var user protocol.User
	role := cmd.Flags().String("role", string(protocol.RoleUser), "admin, user or viewer")
	cmd.Flags().StringVar(&user.Account, "account", "", "the Unix account that their tasks run as (default: NAME)")
	cmd.Flags().BoolVar(&user.Root, "root", false, "allow that account to be root")
	token := newTokenFlags(cmd)
	cmd.RunE = cli.Connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
		user.Name, user.Role = protocol.UserName(args[0]), parseRole(*role)
		if !cmd.Flags().Changed("account") && user.Role != protocol.RoleViewer {
			user.Account = args[0]
		}
		if err := c.AddUser(cmd.Context(), user); err != nil {
			return err
		}
		token.wanted.User = user.Name
		return token.create(cmd, c)
	})
	return cmd
}

func newUserRoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "role NAME [ROLE]",
		Short: "Change a user's role or Unix account",
		Long: "Role sets admin, user, viewer or none, which takes effect at once. From then on the user's role no longer\n" +
			"follows their Unix groups. Jobs that need a role, account or root that the user no longer has are held until\n" +
			"they have it again. Tasks that are running run on.",
		Example: "  hepor user role ci viewer\n  hepor user role admin --account root --root",
		Args:    cobra.RangeArgs(1, 2),
	}
	account := cmd.Flags().String("account", "", "the Unix account that their tasks run as")
	root := cmd.Flags().Bool("root", false, "allow that account to be root")
	uid := cmd.Flags().Uint32("uid", 0, "the account's user ID, if the same person's was renumbered or made again")
	cmd.RunE = cli.Connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
		if len(args) == 1 && cmd.Flags().NFlag() == 0 {
			return cli.UsageError(cmd, errors.New("give a role, or --account"))
		}
		users, err := c.Users(cmd.Context())
		if err != nil {
			return err
		}
		at := slices.IndexFunc(users, func(user protocol.User) bool { return string(user.Name) == args[0] })
		if at < 0 {
			return fmt.Errorf(`there is no user %q; "hepor user list" lists them`, args[0])
		}
		user := users[at]
		changesRights := len(args) == 2 || cmd.Flags().Changed("account") || cmd.Flags().Changed("root")
		user.UID, user.FollowsGroups = *uid, user.FollowsGroups && !changesRights
		if len(args) == 2 {
			user.Role = parseRole(args[1])
		}
		if cmd.Flags().Changed("account") {
			user.Account, user.Root = *account, false
		}
		if cmd.Flags().Changed("root") {
			user.Root = *root
		}
		if err := c.SetUser(cmd.Context(), user); err != nil {
			return err
		}
		printRevokedJobs(cmd, c, user.Name)
		return nil
	})
	return cmd
}

func newUserListCommand() *cobra.Command {
	return console.WithJSON(&cobra.Command{
		Use:     "list",
		Short:   "List users",
		Example: "  hepor user list",
		Args:    cobra.NoArgs,
		RunE: cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			users, err := c.Users(cmd.Context())
			if err != nil {
				return err
			}
			return console.Report(cmd, users, func(out *console.Table) {
				out.Row("NAME", "ROLE", "ACCOUNT", "ROOT", "FOLLOWS GROUPS", "UID")
				for _, user := range users {
					out.Row(user.Name, user.Role, console.OrBlank(user.Account), console.YesNo(user.Root),
						console.YesNo(user.FollowsGroups),
						console.OrBlank(user.UID))
				}
			})
		}),
	})
}

func newUserGroupCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:   "group [GROUP ROLE | GROUP --remove]",
		Short: "Show or set the roles that Unix groups give",
		Long: "A person who has logged in has the highest role of their groups, while they are in them. The group \"*\"\n" +
			`stands for those in none of the others; without it they are users. The role "none" gives no token.`,
		Example: "  hepor user group wheel admin\n  hepor user group lab user\n  hepor user group '*' none",
		Args:    cobra.MaximumNArgs(2),
	})
	remove := cmd.Flags().Bool("remove", false, "remove the group's role")
	cmd.RunE = cli.Connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
		switch {
		case len(args) == 2 && !*remove && args[1] != "":
			return c.SetGroupRole(cmd.Context(), protocol.GroupRole{Group: args[0], Role: parseRole(args[1])})
		case len(args) == 1 && *remove:
			return c.SetGroupRole(cmd.Context(), protocol.GroupRole{Group: args[0]})
		case len(args) > 0 || *remove:
			return cli.UsageError(cmd, errors.New("give a group, with either a role or --remove"))
		}
		rules, err := c.GroupRoles(cmd.Context())
		if err != nil {
			return err
		}
		return console.Report(cmd, rules, func(out *console.Table) {
			out.Row("GROUP", "ROLE")
			for _, rule := range rules {
				out.Row(rule.Group, rule.Role)
			}
		})
	})
	return cmd
}
