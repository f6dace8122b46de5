package machine

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/heporcloud/hepor/protocol"
)

type files map[string]string

func idOf(t *testing.T, parts ...files) protocol.MachineID {
	root, all := t.TempDir(), files{"etc/machine-id": "one disk"}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	for name, text := range all {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755)
		if err := os.WriteFile(filepath.Join(root, name), []byte(text+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return ID(root)
}

func port(name, address string) files {
	dir := "sys/class/net/" + name
	return files{dir + "/device/vendor": "", dir + "/addr_assign_type": "0", dir + "/address": address}
}

func TestClonesOfOneDiskDifferByTheirHardware(t *testing.T) {
	const serial = "sys/firmware/devicetree/base/serial-number"
	if idOf(t, port("eth0", "aa")) == idOf(t, port("eth0", "bb")) ||
		idOf(t, files{serial: "1"}) == idOf(t, files{serial: "2"}) {
		t.Error("two machines have one ID")
	}
}

func TestTheIDOutlastsOrdinaryChanges(t *testing.T) {
	base := port("eno1", "bb")
	for change, part := range map[string]files{
		"a new installation": {"etc/machine-id": "another disk"},
		"a new card":         port("enp3s0", "aa"),
		"a wireless port":    port("wlan0", "aa"),
		"a bridge":           {"sys/class/net/br0/addr_assign_type": "0", "sys/class/net/br0/address": "aa"},
		"a bond": {
			"sys/class/net/eno1/addr_assign_type": "3", "sys/class/net/eno1/address": "aa",
			"sys/class/net/eno1/bonding_slave/perm_hwaddr": "bb",
		},
	} {
		if idOf(t, base) != idOf(t, base, part) {
			t.Errorf("%s changes the ID", change)
		}
	}
}
