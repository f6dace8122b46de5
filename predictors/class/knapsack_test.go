package class

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/heporcloud/hepor/protocol"
)

func drawGroups(t *rapid.T, groups, items int) [][]Item {
	item := rapid.Custom(func(t *rapid.T) Item {
		return Item{
			Size: protocol.Resources{
				CPU:    protocol.CPU(rapid.IntRange(1, 4000).Draw(t, "cpu")),
				Memory: protocol.Bytes(rapid.Int64Range(0, 8<<30).Draw(t, "memory")),
				GPUs:   protocol.Devices(rapid.IntRange(0, 1).Draw(t, "gpus")),
			},
			Value: float64(rapid.IntRange(-5, 100).Draw(t, "value")),
		}
	})
	return rapid.SliceOfN(rapid.SliceOfN(item, 0, items), 0, groups).Draw(t, "groups")
}

// valueOf fails the test if the choice does not fit.
func valueOf(t *rapid.T, groups [][]Item, room protocol.Resources) (value float64) {
	for g, i := range Knapsack(groups, room) {
		if i >= 0 {
			room, value = room.Minus(groups[g][i].Size), value+groups[g][i].Value
		}
	}
	if room.CPU < 0 || room.Memory < 0 || room.GPUs < 0 {
		t.Fatalf("the choice leaves %+v", room)
	}
	return value
}

func bruteForce(groups [][]Item, room protocol.Resources) float64 {
	if len(groups) == 0 {
		return 0
	}
	best := bruteForce(groups[1:], room)
	for _, item := range groups[0] {
		if left := room.Minus(item.Size); left.CPU >= 0 && left.Memory >= 0 && left.GPUs >= 0 {
			best = max(best, item.Value+bruteForce(groups[1:], left))
		}
	}
	return best
}

func TestKnapsackEqualsBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		groups := drawGroups(t, 5, 4)
		room := protocol.Resources{
			CPU:    protocol.CPU(rapid.IntRange(0, 12000).Draw(t, "room for cpu")),
			Memory: protocol.Bytes(rapid.Int64Range(0, 24<<30).Draw(t, "room for memory")),
			GPUs:   protocol.Devices(rapid.IntRange(0, 3).Draw(t, "room for gpus")),
		}
		if got, want := valueOf(t, groups, room), bruteForce(groups, room); got != want {
			t.Fatalf("got %g, want %g", got, want)
		}
	})
}

// With 17^16 choices only the merged search ends. All but the last item of each group are traps: larger and worth less.
func TestALargeKnapsackFitsAndFindsThePlantedBest(t *testing.T) {
	groups := make([][]Item, 16)
	for g := range groups {
		for i := range 16 {
			size := protocol.Resources{CPU: protocol.CPU(2500 - 100*i + g), Memory: protocol.Bytes(1 + (i*7+g)%16)}
			groups[g] = append(groups[g], Item{size, float64(85 + i)})
		}
	}
	room := protocol.Resources{CPU: 20_000, Memory: 300}
	for g, i := range Knapsack(groups, room) {
		if i != 15 {
			t.Errorf("group %d gave item %d", g, i)
		}
	}
}
