package contracts

import (
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// coreWatts is Eq. 1: what one fully busy core adds to the idle watts.
func (h *Host) coreWatts() protocol.Watts {
	return (h.Model.Watts.Peak() - h.Model.Watts.Idle()) / protocol.Watts(h.Capacity.CPU.Cores())
}

// Energy returns what a placement is estimated to use: by Eq. 2 its share of each host's idle watts, among the cores
// that are predicted to be in use, and the most that its own cores can draw. A boot is not counted. each, if not nil,
// is called for every interval of constant power.
func (b *Board) Energy(p *Placement, each func(part protocol.Joules, from, until state.Time)) (total protocol.Joules) {
	for _, seat := range p.Seats {
		h, size := seat.Host, seat.Held.CPU
		b.search.levels = b.levels(b.search.levels[:0], h, p.Start, p.End)
		for i, l := range b.search.levels {
			until := p.End
			if i+1 < len(b.search.levels) {
				until = b.search.levels[i+1].at
			}
			others := max(min(l.used.CPU+l.other+h.Foreign.CPU, h.Capacity.CPU-size), 0)
			idle := h.Model.Watts.Idle() * protocol.Watts(float64(size)/float64(others+size))
			part := (idle + h.coreWatts()*protocol.Watts(seat.Busy.Cores())).Over(until.Sub(l.at))
			total += part
			if each != nil {
				each(part, l.at, until)
			}
		}
	}
	return total
}
