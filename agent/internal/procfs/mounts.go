package procfs

import (
	"os"
	"path/filepath"
	"strings"
)

// Mount is a mounted file system.
type Mount struct {
	// Root is the folder of the file system that appears at Point.
	Root, Point, Type string
	Options           []string
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// Mounts lists what is mounted, without touching any of it.
func (fs FS) Mounts() []Mount {
	text, _ := os.ReadFile(filepath.Join(string(fs), "self", "mountinfo"))
	var mounts []Mount
	for line := range strings.Lines(string(text)) {
		before, after, _ := strings.Cut(line, " - ")
		place, kind := strings.Fields(before), strings.Fields(after)
		if len(place) >= 5 && len(kind) >= 2 {
			mounts = append(mounts, Mount{
				Root: mountEscapes.Replace(place[3]), Point: mountEscapes.Replace(place[4]),
				Type: kind[0], Options: strings.Split(kind[len(kind)-1], ","),
			})
		}
	}
	return mounts
}
