package cli

import (
	"cmp"
	"errors"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/controller"
)

const ControllerConfigFile = "/etc/hepor/controller.yaml"

// ControllerFlags adds the flags that locate a controller's files. It returns a function that reads the configuration
// and overrides it with them.
func ControllerFlags(cmd *cobra.Command) func() (controller.Config, error) {
	var path, name, dataDir, keyFile string
	cmd.Flags().StringVar(&path, "config", "", "the configuration `file` (default "+ControllerConfigFile+", if it exists)")
	cmd.Flags().StringVar(&name, "name", "", "the controller's `name` (default the host's)")
	cmd.Flags().StringVar(&dataDir, "data-dir", "", "the data `folder` (default /var/lib/hepor)")
	cmd.Flags().StringVar(&keyFile, "key-file", "", "the seal key's `file` (default seal.key in the data folder)")
	return func() (controller.Config, error) {
		config, err := controller.ReadConfig(cmp.Or(path, ControllerConfigFile))
		if err != nil && (path != "" || !errors.Is(err, fs.ErrNotExist)) {
			return config, err
		}
		config.Name, config.DataDir = cmp.Or(name, config.Name), cmp.Or(dataDir, config.DataDir)
		config.KeyFile = cmp.Or(keyFile, config.KeyFile)
		return config, nil
	}
}
