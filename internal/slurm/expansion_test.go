package slurm

import (
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
)

func TestDirectivesCostNoMoreThanWhatTheyStandFor(t *testing.T) {
	for name, script := range map[string]string{
		"repeats": strings.Repeat("#SBATCH --array=0-99999 --nodelist=n[1-99999] --exclude=m[1-99999]\n", 2000),
		"ranges":  "#SBATCH --nodelist=n[1-99999]" + strings.Repeat("[1]", 200),
	} {
		var request *Request
		cost := testenv.Allocated(func() {
			options, _, err := Directives(script)
			if err == nil {
				request, err = NewRequest(options, time.Now())
			}
			if err == nil {
				_, _, err = request.Job()
			}
			if err != nil && request == nil {
				t.Fatal(err)
			}
		})
		if len(request.Named) != 99_999 || cost > 100<<20 {
			t.Errorf("%s: %d hosts take %d MiB", name, len(request.Named), cost>>20)
		}
	}
}
