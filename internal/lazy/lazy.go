// Package lazy defers work that a package would otherwise do at each start of the program. Every command and every
// task's shim pays for that, and compiling all of Hepor's patterns takes longer than submitting a job.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp is regexp.MustCompile at first use.
func Regexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
