package scaling

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

func TestRunsAreAveragedBySize(t *testing.T) {
	var h History
	h.Add("ada", "sim", 4*protocol.Core, 10*time.Minute)
	h.Add("ada", "sim", protocol.Core, time.Hour)
	h.Add("ada", "sim", 4*protocol.Core, 20*time.Minute)
	want := []protocol.SizedDuration{
		{Cores: protocol.Core, Duration: protocol.Duration(time.Hour)},
		{Cores: 4 * protocol.Core, Duration: protocol.Duration(15 * time.Minute)},
	}
	if got := h.Of("ada", "sim"); !slices.Equal(got, want) || h.Of("bob", "sim") != nil {
		t.Errorf("got %v, want %v for ada alone", got, want)
	}
}

func TestAHistoryKeepsTheLatestKindsAndTheNearestSizes(t *testing.T) {
	var h History
	for i := range 2 * maxKinds {
		h.Add("ada", fmt.Sprint(i), protocol.Core, time.Second)
		h.Add("ada", "growing", protocol.CPU(1+i), time.Second)
	}
	sizes := h.Of("ada", "growing")
	if len(h.Kinds) > maxKinds || h.Of("ada", "0") != nil || len(sizes) != maxSizes ||
		sizes[0].Cores != 2*maxKinds-maxSizes+1 {
		t.Errorf("there are %d kinds, and the sizes %v", len(h.Kinds), sizes)
	}
}
