// Package machine identifies the hardware that a program runs on, alike for an agent and a controller. It only reads.
package machine

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heporcloud/hepor/protocol"
)

// ID identifies the machine whose sys, etc and proc are in root, which as a rule is /. It prefers what is in the
// hardware, which a copy of the disk does not take along. It leaves out the DMI serial numbers: only root may read
// them, and a controller must come to the same ID as the agent beside it.
func ID(root string) protocol.MachineID {
	id := cmp.Or(read(root, "sys/firmware/devicetree/base/serial-number"), factoryAddress(root),
		read(root, "etc/machine-id"), read(root, "proc/sys/kernel/hostname"))
	sum := sha256.Sum256([]byte("hepor machine " + id))
	return protocol.MachineID(fmt.Sprintf("%x", sum[:16]))
}

// factoryAddress returns the MAC address of the network port that is least likely to come and go.
func factoryAddress(root string) string {
	type port struct {
		rank    int
		address string
	}
	var ports []port
	devices, _ := filepath.Glob(filepath.Join(root, "sys/class/net/*/device"))
	for _, device := range devices {
		dir := filepath.Dir(device)
		address := read(dir, "bonding_slave/perm_hwaddr")
		if read(dir, "addr_assign_type") == "0" {
			address = read(dir, "address")
		}
		if address != "" {
			ports = append(ports, port{rank(dir), address})
		}
	}
	if len(ports) == 0 {
		return ""
	}
	return slices.MinFunc(ports, func(a, b port) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.address, b.address))
	}).address
}

func rank(dir string) int {
	const onBoard, card, removable = 0, 1, 2
	place, _ := os.Readlink(dir)
	_, virtual := os.Lstat(filepath.Join(dir, "device/physfn"))
	switch name := filepath.Base(dir); {
	case virtual == nil || strings.Contains(place, "/usb") || strings.HasPrefix(name, "w"):
		return removable
	case strings.HasPrefix(name, "eno"):
		return onBoard
	default:
		return card
	}
}

func read(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return strings.Trim(string(text), " \t\n\x00")
}
