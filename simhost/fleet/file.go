package fleet

import (
	"fmt"
	"io"
	"os"

	"go.yaml.in/yaml/v3"

	"github.com/heporcloud/hepor/internal/yamlfile"
)

// Load reads a fleet file.
func Load(path string) (*Fleet, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the fleet: %w", err)
	}
	defer source.Close()
	data, err := io.ReadAll(io.LimitReader(source, yamlfile.MaxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read the fleet: %w", err)
	}
	return Parse(path, data)
}

// Parse reads the text of a fleet file. Its errors start with name, and give the line where there is one.
func Parse(name string, data []byte) (*Fleet, error) {
	var written file
	if err := yamlfile.Decode(data, &written); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if written.ReferenceMHz < 0 || written.ReferenceMHz > maxMHz {
		return nil, fmt.Errorf("%s: reference_mhz: %d is not between 1 and %d", name, written.ReferenceMHz, maxMHz)
	}
	if written.Defaults.Name != "" {
		return nil, fmt.Errorf("%s: defaults: cannot hold a name; give one to each entry of hosts", name)
	}
	f := &Fleet{ReferenceMHz: written.ReferenceMHz}
	named, total := map[string]bool{}, 0
	for i, entry := range written.Hosts {
		model := entry.resolve(&written.Defaults)
		err := model.validate()
		if err == nil && named[model.Name] {
			err = fmt.Errorf("name: %s is used twice; rename one, or raise its count", model.Name)
		}
		if err != nil {
			place := fmt.Sprintf("hosts[%d]", i+1)
			return nil, fmt.Errorf("%s: %w", name, &yamlfile.Error{Line: entryLine(data, i), Key: place, Err: err})
		}
		named[model.Name], total = true, total+model.Count
		f.Models = append(f.Models, model)
	}
	if total < 1 || total > MaxHosts {
		return nil, fmt.Errorf("%s: hosts: a fleet needs 1 to %d hosts, and this one has %d", name, MaxHosts, total)
	}
	return f, nil
}

// entryLine returns the line on which an entry of hosts starts.
func entryLine(data []byte, index int) int {
	var outline struct {
		ReferenceMHz line `yaml:"reference_mhz"`
		Defaults     line
		Hosts        []line
	}
	if yamlfile.Decode(data, &outline) != nil {
		return 1
	}
	return max(int(outline.Hosts[index]), 1)
}

// line decodes any value as the number of the line on which it starts.
type line int

func (l *line) UnmarshalYAML(node *yaml.Node) error {
	*l = line(node.Line)
	return nil
}

// Write writes f as a fleet file, which Parse reads back unchanged.
func (f *Fleet) Write(w io.Writer) error {
	written := file{ReferenceMHz: f.ReferenceMHz}
	for i := range f.Models {
		written.Hosts = append(written.Hosts, f.Models[i].entry())
	}
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	if err := encoder.Encode(written); err != nil {
		return fmt.Errorf("write the fleet: %w", err)
	}
	return encoder.Close()
}
