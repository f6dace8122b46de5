package integration

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/heporcloud/hepor/agent"
	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/internal/testenv/ipmisim"
	"github.com/heporcloud/hepor/protocol"
)

func TestIPMIPowersARealAgentThroughOpenIPMI(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "ipmi_sim")
	c := startDev(t, sleepy, "--fleet", fleetOf(t, "name: small"))
	program, dir := binary(t, "hepor-agent"), t.TempDir()
	config := agent.Config{Name: "rack", StateDir: filepath.Join(dir, "state"), Emulated: &agent.Emulated{
		Machine: "rack", Arch: protocol.Arch(runtime.GOARCH), MHz: 2000, Cores: 16 * protocol.Core, Memory: protocol.GiB,
	}}
	var configuring sync.Mutex
	withNewBoot := func(args ...string) *exec.Cmd {
		configuring.Lock()
		defer configuring.Unlock()
		config.Emulated.Boot = protocol.BootID(rand.Text())
		text, err := yaml.Marshal(config)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, "agent.yaml"), text, 0o600)
		}
		if err != nil {
			t.Error(err)
		}
		return exec.Command(program, append(args, "--config", filepath.Join(dir, "agent.yaml"))...)
	}
	token, err := c.api.CreateToken(t.Context(), protocol.TokenRequest{Join: true, Lifetime: protocol.Duration(time.Hour)})
	must(t, err)
	if output, err := withNewBoot("join", c.api.Addresses()[0], "--token", token.Secret).CombinedOutput(); err != nil {
		t.Fatalf("join: %v\n%s", err, output)
	}
	t.Cleanup(func() { must(t, agent.KillTasks(config.StateDir)) })

	sim := ipmisim.Start(t, func() *exec.Cmd { return withNewBoot("run") })
	sim.SetWatts(t, 142)
	pool := bmc.NewPool(bmc.Options{})
	button, err := pool.Host(bmc.Target{URL: sim.URL, Username: ipmisim.Username, Password: ipmisim.Password, Cipher: 3})
	must(t, err)
	must(t, button.On(t.Context()))
	pool.Close()
	c.awaitHost("rack", "has reported", func(h protocol.Host) bool { return h.Agent == "live" })

	setup := protocol.HostSetup{Name: "rack", Password: ipmisim.Password, Config: protocol.HostConfig{
		Control: protocol.PowerControl{Driver: protocol.IPMI, URL: sim.URL, Username: ipmisim.Username, Cipher: 3},
	}}
	must(t, c.api.ConfigureHosts(t.Context(), setup))
	c.awaitHost("rack", "draws what the sensor says", func(h protocol.Host) bool {
		return h.WattsSource == protocol.FromBMC && *h.Watts == 142
	})

	first := sim.PID()
	setup.Config.Sleep = true
	must(t, c.api.ConfigureHosts(t.Context(), setup))
	c.awaitPower("rack", protocol.PowerOff)
	if alive(first) {
		t.Fatal("the agent runs on a host that is off")
	}
	if host := c.runOn("--cores", "16", "--", "true"); host != "rack" {
		t.Errorf("the job ran on %s", host)
	}
}
