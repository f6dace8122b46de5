package cluster

import (
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/controller"
)

func newControllerClientFileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "client-file FILE",
		Short: "Make an administrator's client file with the seal key",
		Long: "This is the way back in when no administrator has a token. It needs the seal key and a cluster with a " +
			"leader.\nFILE must not exist. Other tokens stay as they are, and the audit log records the request.",
		Example: "  sudo hepor controller client-file /root/admin.yaml\n" +
			"  hepor controller client-file admin.yaml --key-file seal.key --address ctl2",
		Args: cobra.ExactArgs(1),
	}
	load := cli.ControllerFlags(cmd)
	cmd.Flags().Lookup("name").Hidden = true
	addresses := cmd.Flags().StringSlice("address", nil, "the `controllers` to ask (default the one on this machine)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := load()
		if err == nil {
			err = controller.WriteClientFile(cmd.Context(), args[0], *addresses, config)
		}
		if err == nil {
			console.Progress(cmd, "wrote %s; name it in HEPOR_CONFIG, or move it to ~/.config/hepor/client.yaml", args[0])
		}
		return err
	}
	return cmd
}
