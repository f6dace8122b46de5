package hosts

import (
	"cmp"
	"os"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
)

func newBMCCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "bmc", Short: "Examine a BMC", Example: "  hepor bmc probe https://bmc-07.example.org"}
	cmd.AddCommand(newProbeCommand())
	return cmd
}

func newProbeCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:   "probe URL",
		Short: "Say what a BMC can do, changing nothing",
		Long: "Probe reads a Redfish (https://) or IPMI (ipmi://) BMC from this machine, and needs no cluster.\n" +
			"Without a user it does not log in, and it sends no password to a BMC whose certificate it cannot verify.",
		Example: "  hepor bmc probe https://bmc-07.example.org\n  hepor bmc probe ipmi://10.0.9.7 --username ADMIN",
		Args:    cobra.ExactArgs(1),
	})
	var target bmc.Target
	login := newBMCLogin(cmd)
	cmd.Flags().StringVar(&target.Fingerprint, "fingerprint", "", "trust the certificate with this SHA-256")
	ca := cmd.Flags().String("ca", "", "trust the certificates in this PEM `file`")
	cmd.Flags().IntVar(&target.Cipher, "cipher", 0, "the IPMI cipher suite, 17 or 3 (default: try both)")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if *ca != "" {
			target.CA, err = os.ReadFile(*ca)
			if err != nil {
				return err
			}
		}
		target.URL, target.Username = bmcURL(args[0], ""), login.username
		target.Password, err = login.password(cmd, login.username)
		if err != nil {
			return err
		}
		found, err := bmc.Probe(cmd.Context(), target)
		if err != nil {
			return err
		}
		for _, note := range found.Notes {
			console.Progress(cmd, "%s", note)
		}
		return console.Report(cmd, found, func(out *console.Table) { showProbe(out, &found) })
	}
	return cmd
}

func showProbe(out *console.Table, found *bmc.Report) {
	out.Row("address:", found.URL)
	out.Row("protocol:", strings.TrimSpace(found.Protocol+" "+found.Version))
	out.Row("vendor:", console.OrBlank(found.Vendor))
	if found.Fingerprint != "" {
		out.Row("fingerprint:", found.Fingerprint)
		out.Row("verified:", console.YesNo(found.Verified))
	}
	if found.Cipher != 0 {
		out.Row("cipher:", found.Cipher)
	}
	if len(found.Systems) == 0 {
		return
	}
	out.Line("")
	out.Row("SYSTEM", "MODEL", "POWER", "WATTS", "SENSORS", "CAN CAP", "GRACEFUL", "RESETS")
	for _, system := range found.Systems {
		watts := console.Blank
		if system.Watts != nil {
			watts = system.Watts.String()
		}
		sensors := english.Plural(len(system.Temperatures), "temperature", "") + ", " +
			english.Plural(len(system.Fans), "fan", "")
		out.Row(system.ID, console.OrBlank(system.Model), system.Power, watts, sensors, console.YesNo(system.CanCap),
			console.YesNo(system.Graceful), console.Join(system.ResetTypes))
	}
}

// bmcURL completes a bare address. The scheme defaults to https.
func bmcURL(address, scheme string) string {
	address = strings.TrimSpace(address)
	if address == "" || strings.Contains(address, "://") {
		return address
	}
	return cmp.Or(scheme, "https") + "://" + address
}
