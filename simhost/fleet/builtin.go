package fleet

import _ "embed"

var (
	//go:embed dev.yaml
	devFile []byte
	//go:embed lab.yaml
	labFile []byte
)

// Dev returns the small fleet of "hepor dev", which boots in seconds. Its figures are illustrative.
func Dev() *Fleet { return builtIn("dev.yaml", devFile) }

// Lab returns the mixed fleet that "hepor sim" uses by default, which boots in minutes. Its figures are illustrative.
func Lab() *Fleet { return builtIn("lab.yaml", labFile) }

func builtIn(name string, data []byte) *Fleet {
	f, err := Parse(name, data)
	if err != nil {
		panic(err)
	}
	return f
}
