package trace

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

const (
	planetLabDay   = 24 * time.Hour
	planetLabSteps = int(planetLabDay / UseStep)
)

// planetLabSizes are those of Beloglazov and Buyya's experiments. The files themselves hold only percentages.
var planetLabSizes = [...]struct {
	clock  protocol.MHz
	memory protocol.Bytes
}{
	{2500, 870 * protocol.MiB}, {2000, 1740 * protocol.MiB}, {1000, 1740 * protocol.MiB}, {500, 613 * protocol.MiB},
}

// planetLab reads a day of PlanetLab's CPU use. Each file is a VM, with a percentage on each line.
type planetLab struct {
	*builder
	use map[string][]float32
}

func newPlanetLab(b *builder, _ Options) reader { return &planetLab{b, map[string][]float32{}} }

// isPlanetLab is lenient, so that a file with a broken line gets that line's error.
func isPlanetLab(head []byte) bool {
	first, _, _ := bytes.Cut(bytes.TrimSpace(head), []byte("\n"))
	_, err := parseNumber(string(bytes.TrimSpace(first)), maxSeconds)
	return err == nil
}

func (p *planetLab) read(text io.Reader) error {
	if _, seen := p.use[p.part]; seen {
		return fmt.Errorf("the VM %.80q has two files; give one PlanetLab day at a time", p.part)
	}
	var whole strings.Builder
	if _, err := io.Copy(&whole, io.LimitReader(text, headSize+1)); err != nil {
		return err
	}
	if whole.Len() > headSize {
		return fmt.Errorf("it is over 64 KiB, and a PlanetLab VM has only %d percentages", planetLabSteps)
	}
	use, number := make([]float32, 0, planetLabSteps), 0
	for line := range strings.Lines(whole.String()) {
		number++
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		percent, err := parseNumber(strings.Replace(line, ",", ".", 1), 100)
		if err != nil || percent < 0 {
			return fmt.Errorf("line %d: %.40q is not a percentage from 0 to 100; correct it", number, line)
		}
		use = append(use, float32(percent/100))
	}
	if len(use) != planetLabSteps {
		return fmt.Errorf("it has %d percentages, and a PlanetLab VM has %d, one for each 5 minutes of a day; "+
			"correct or remove the file", len(use), planetLabSteps)
	}
	p.use[p.part] = use
	return p.countSamples(len(use))
}

// end gives each size to a quarter of the VMs, in name order.
func (p *planetLab) end() error {
	block := (len(p.use) + len(planetLabSizes) - 1) / len(planetLabSizes)
	for i, name := range slices.Sorted(maps.Keys(p.use)) {
		size := planetLabSizes[i/block]
		if err := p.add(1, Job{
			ID: name, Runtime: planetLabDay, Tasks: 1, Each: protocol.Resources{CPU: protocol.Core, Memory: size.memory},
			Profile: vmProfile(p.use[name], size.clock),
		}); err != nil {
			return err
		}
	}
	return nil
}
