package protocol

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// ClassScheme says how jobs are sorted into classes by what they use, so that unlike ones share hosts.
type ClassScheme string

// The schemes. ClassPair looks at CPU and memory; ClassSchemes lists its nine other choices, such as "16-10:cpu+disk".
const (
	NoClasses ClassScheme = "none"
	ClassCIDI ClassScheme = "ci-di"
	ClassPair ClassScheme = "16-10"
	ClassAll  ClassScheme = "16-8"
)

// ClassSchemes lists every scheme.
func ClassSchemes() []ClassScheme {
	schemes := []ClassScheme{NoClasses, ClassCIDI, ClassAll, ClassPair}
	for _, choice := range []ClassScheme{
		"cpu", "memory", "disk", "network", "cpu+disk", "cpu+network", "memory+disk", "memory+network", "disk+network",
	} {
		schemes = append(schemes, ClassPair+":"+choice)
	}
	return schemes
}

func (s ClassScheme) validate() error {
	if !slices.Contains(ClassSchemes(), s) {
		return Invalid.Errorf("classes: %q is not one of %v", s, ClassSchemes())
	}
	return nil
}

// JobClass says which resources a job's earlier runs used more heavily than other jobs did.
type JobClass struct {
	// Name is in the words of the cluster's Scheme, such as "compute-intensive".
	Name   string      `json:"name"`
	Scheme ClassScheme `json:"scheme"`
	// High lists those of cpu, memory, disk and network in which the job is at or above the median.
	High []string `json:"high"`
}

func (c JobClass) String() string {
	high := cmp.Or(strings.Join(c.High, ", "), "nothing")
	return fmt.Sprintf("%s (high in %s; the scheme is %s)", c.Name, high, c.Scheme)
}
