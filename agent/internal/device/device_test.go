package device

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/heporcloud/hepor/protocol"
)

func system(t *testing.T, files map[string]string) string {
	root := t.TempDir()
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestNVIDIAsGPUsAreFoundInPCIOrderAndRead(t *testing.T) {
	information := func(uuid string, minor int, excluded string) string {
		return fmt.Sprintf("Model: \t\t NVIDIA A100-SXM4-40GB\nIRQ:   \t\t 88\nGPU UUID: \t %s\n"+
			"Bus Location: \t 0000:07:00.0\nDevice Minor: \t %d\nGPU Excluded:\t %s\n", uuid, minor, excluded)
	}
	root := system(t, map[string]string{
		"proc/driver/nvidia/gpus/0000:87:00.0/information": information("GPU-b", 0, "No"),
		"proc/driver/nvidia/gpus/0000:07:00.0/information": information("GPU-a", 1, "No"),
		"proc/driver/nvidia/gpus/0000:90:00.0/information": information("GPU-c", 2, "Yes"),
		"dev/nvidiactl": "", "dev/dfl-port.0": "",
		"bin/nvidia-smi": "#!/bin/sh\necho 'GPU-b, 251.5'; echo 'GPU-a, [N/A]'; exit 15\n",
	})
	found := Find(root)
	var facts protocol.HostFacts
	found.Describe(&facts)
	if facts.Capacity != (protocol.Resources{GPUs: 2, FPGAs: 1}) || !facts.HasGPUType("A100") ||
		facts.HasGPUType("a10") {
		t.Errorf("the facts are %+v", facts)
	}
	dev := func(name string) string { return filepath.Join(root, "dev", name) }
	access, _ := found.Access(protocol.Grant{GPUs: 0b10})
	if !slices.Equal(access.Allowed, []string{dev("nvidia0"), dev("nvidiactl")}) ||
		!slices.Equal(access.Denied, []string{dev("nvidia1"), dev("dfl-port.0")}) ||
		!slices.Equal(access.UUIDs, []string{"GPU-b"}) {
		t.Errorf("the second GPU gives %+v", access)
	}
	t.Setenv("PATH", filepath.Join(root, "bin"))
	if draw := found.Read(t.Context()); !maps.Equal(draw, Draw{1: 251.5}) {
		t.Errorf("they draw %v", draw)
	}
}

func TestAMDsGPUsCountOnlyWithTheComputeDriver(t *testing.T) {
	const card = "sys/bus/pci/drivers/amdgpu/0000:03:00.0/"
	files := map[string]string{
		card + "drm/renderD129/dev": "", card + "product_name": "Instinct MI210\n",
		card + "hwmon/hwmon3/power1_average": "42000000\n",
	}
	if found := Find(system(t, files)); len(found.GPUs) > 0 {
		t.Errorf("without /dev/kfd: %+v", found)
	}
	files["dev/kfd"] = ""
	found := Find(system(t, files))
	if watts := found.Watts(protocol.Grant{GPUs: 1}, found.Read(t.Context())); watts != 42 ||
		found.GPUs[0].Model != "Instinct MI210" {
		t.Errorf("%+v draws %v", found, watts)
	}
}
