package class

import "github.com/heporcloud/hepor/protocol"

// Item is one choice of a group in a Knapsack. One without CPU is never chosen.
type Item struct {
	Size  protocol.Resources
	Value float64
}

// partial is a choice from the groups so far.
type partial struct {
	left  protocol.Resources
	value float64
	// from is the index of the partial that it extends, and item that of what it adds, or -1.
	from, item int
}

// Knapsack solves the multiple-choice knapsack problem: at most one item of each group, together within room, of the
// greatest value. It returns each group's choice, or -1. Of equal choices it takes the one with the earlier items.
//
// The result is exact while no more than 1,024 choices from all groups but the last fit. Beyond that, of the choices
// that leave about the same room only the best goes on, which bounds the work at 1,024 steps an item.
func Knapsack(groups [][]Item, room protocol.Resources) []int {
	layers := make([][]partial, len(groups)+1)
	layers[0] = []partial{{left: room}}
	for g, items := range groups {
		var next []partial
		for from, p := range layers[g] {
			for i, item := range items {
				if item.Size.CPU > 0 && p.left.Holds(item.Size) > 0 {
					next = append(next, partial{p.left.Minus(item.Size), p.value + item.Value, from, i})
				}
			}
			next = append(next, partial{p.left, p.value, from, -1})
		}
		if len(next) > gridSide*gridSide {
			next = merge(next, room)
		}
		layers[g+1] = next
	}
	last, best := layers[len(groups)], 0
	for i := range last {
		if last[i].value > last[best].value {
			best = i
		}
	}
	chosen := make([]int, len(groups))
	for g := len(groups); g > 0; g-- {
		chosen[g-1], best = layers[g][best].item, layers[g][best].from
	}
	return chosen
}

// merge keeps the most valuable partial in each cell of the grid. Sizes are never rounded, so what it keeps fits.
func merge(partials []partial, room protocol.Resources) (kept []partial) {
	var cells [gridSide][gridSide]int // each holds 1 more than an index in kept
	for _, p := range partials {
		cpu := ratio(int64(p.left.CPU), gridSide, int64(room.CPU)+1)
		cell := &cells[cpu][ratio(int64(p.left.Memory), gridSide, int64(room.Memory)+1)]
		if *cell == 0 {
			kept = append(kept, p)
			*cell = len(kept)
		} else if p.value > kept[*cell-1].value {
			kept[*cell-1] = p
		}
	}
	return kept
}
