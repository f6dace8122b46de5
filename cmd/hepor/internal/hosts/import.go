package hosts

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/heporcloud/hepor/internal/table"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

const (
	maxHostTable      = 8 * protocol.MiB
	maxParallelProbes = 16
)

func newHostImportCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:   "import FILE",
		Short: "Add or change many hosts from a spreadsheet",
		Long: "Import reads a CSV file with one host a row, and stores all or none. The column \"name\" is required.\n" +
			"The others are bmc, driver, system, username, password, fingerprint, cipher, mac and suspend, and every\n" +
			"flag of \"hepor host set\"; idle-watts and peak-watts stand for a straight curve. An empty cell changes\n" +
			"nothing, but a row that names a BMC or a driver replaces the host's whole switch.",
		Example: "  hepor host import rack2.csv --dry-run\n  hepor host import rack2.csv --username hepor --trust",
		Args:    cobra.ExactArgs(1),
	})
	login, checker := newBMCLogin(cmd), newBMCChecker(cmd)
	checker.unattended = true
	dryRun := cmd.Flags().Bool("dry-run", false, "only show what the file says; this needs no cluster")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		text, err := cli.ReadText(cmd, args[0], maxHostTable)
		if err != nil {
			return err
		}
		var c *client.Client
		var existing []protocol.Host
		if !*dryRun {
			c, err = cli.Connect()
			if err != nil {
				return err
			}
			existing, err = c.Hosts(cmd.Context())
			if err != nil {
				return err
			}
		}
		rows, ignored, err := readHostTable(bytes.NewReader(text), existing)
		if len(ignored) > 0 {
			console.Progress(cmd, "warning: %s: ignoring the columns %s", args[0], console.Join(ignored))
		}
		if err == nil && !*dryRun {
			err = importHosts(cmd, c, rows, login, checker)
		}
		if err != nil {
			return fmt.Errorf("%s: %w\nno host was changed", args[0], err)
		}
		return reportImport(cmd, rows)
	}
	return cmd
}

func importHosts(cmd *cobra.Command, c *client.Client, rows []hostRow, login *bmcLogin, checker *bmcChecker) error {
	if err := fillLogins(cmd, rows, login); err != nil {
		return err
	}
	// The rows of one chassis are checked in sequence, since a BMC has few sessions. The first failure ends that, since
	// repeated wrong passwords could lock the account.
	byBMC := map[string][]*hostRow{}
	for i := range rows {
		if url := rows[i].Config.Control.URL; rows[i].newSwitch {
			byBMC[url] = append(byBMC[url], &rows[i])
		}
	}
	var probes errgroup.Group
	probes.SetLimit(maxParallelProbes)
	for _, chassis := range byBMC {
		probes.Go(func() error {
			for _, row := range chassis {
				row.err = checker.check(cmd, &row.HostSetup)
				if row.err != nil {
					break
				}
			}
			return nil
		})
	}
	if err := cmp.Or(probes.Wait(), cmd.Context().Err(), rowErrors(rows)); err != nil {
		return err
	}
	setups := make([]protocol.HostSetup, len(rows))
	for i, row := range rows {
		setups[i] = row.HostSetup
	}
	return c.ConfigureHosts(cmd.Context(), setups...)
}

// fillLogins gives the login from the flags to the BMCs whose rows lack one.
func fillLogins(cmd *cobra.Command, rows []hostRow, login *bmcLogin) (err error) {
	passwords := map[string]string{}
	for i := range rows {
		row, control := &rows[i], &rows[i].Config.Control
		if _, isBMC := bmcTarget(&row.HostSetup); !isBMC || !row.newSwitch {
			continue
		}
		control.Username = cmp.Or(control.Username, login.username)
		if row.Password != "" || control.Username == "" {
			continue
		}
		if passwords[control.Username] == "" {
			passwords[control.Username], err = login.password(cmd, control.Username)
			if err != nil {
				return fmt.Errorf("line %d has no password: %w", row.line, err)
			}
		}
		row.Password = passwords[control.Username]
	}
	return nil
}

// rowErrors joins the first errors of the rows, or returns nil.
func rowErrors(rows []hostRow) error {
	const maxShown = 20
	var failures []error
	for _, row := range rows {
		_, namesLine := errors.AsType[*table.RowError](row.err)
		switch {
		case row.err == nil:
		case namesLine:
			failures = append(failures, row.err)
		default:
			failures = append(failures, fmt.Errorf("line %d: %w", row.line, row.err))
		}
	}
	if len(failures) > maxShown {
		failures = append(failures[:maxShown:maxShown], fmt.Errorf("and %d more", len(failures)-maxShown))
	}
	return errors.Join(failures...)
}

// importedHost is a row of the file, without its password.
type importedHost struct {
	Name        protocol.HostName   `json:"name"`
	Config      protocol.HostConfig `json:"config"`
	HasPassword bool                `json:"has_password"`
}

func reportImport(cmd *cobra.Command, rows []hostRow) error {
	hosts := make([]importedHost, len(rows))
	for i, row := range rows {
		hosts[i] = importedHost{Name: row.Name, Config: row.Config, HasPassword: row.Password != ""}
	}
	return console.Report(cmd, hosts, func(out *console.Table) {
		out.Row("NAME", "DRIVER", "ADDRESS", "SYSTEM", "USER", "SLEEP", "WATTS", "GROUPS")
		for _, host := range hosts {
			config, control := &host.Config, &host.Config.Control
			out.Row(host.Name, console.OrBlank(control.Driver), console.OrBlank(cmp.Or(control.URL, control.MAC)),
				console.OrBlank(control.System),
				console.OrBlank(control.Username), console.YesNo(config.Sleep), console.Join(config.Model.Watts),
				console.Join(config.Groups))
		}
	})
}
