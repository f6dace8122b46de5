package api

import (
	"context"
	"crypto/rand"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// boardLife is for how long one look at the fleet serves every browser, so that their number costs the engine nothing.
const boardLife = 500 * time.Millisecond

// hostTile is the little that the dashboard shows of every host. Its numbers are rounded, so that it changes seldom.
type hostTile struct {
	Name  protocol.HostName `json:"name"`
	Power protocol.Power    `json:"power"`
	Watts protocol.Watts    `json:"watts" doc:"Negative if unknown."`
	Load  float64           `json:"load,omitempty" doc:"The busy share of its cores."`
	Cores protocol.CPU      `json:"cores"`
	// Reserved are cores.
	Reserved protocol.CPU `json:"reserved,omitempty"`
	Tasks    int          `json:"tasks,omitempty"`
	Mark     string       `json:"mark,omitempty" enum:"fault,silent,drained,held,advised"`
}

// fleetSample is the whole fleet at one moment.
type fleetSample struct {
	Time  time.Time      `json:"time"`
	Watts protocol.Watts `json:"watts"`
	// AlwaysOn is Watts with every host that is not on counted as idle.
	AlwaysOn protocol.Watts `json:"always_on_watts"`
	Load     float64        `json:"load" doc:"The reserved share of all cores."`
	HostsOn  int            `json:"hosts_on"`
}

type tileChanges struct {
	Version string      `json:"version" doc:"Pass it as since."`
	Whole   bool        `json:"whole" doc:"Set if these are all hosts, and not only those that have changed."`
	Now     fleetSample `json:"now"`
	Tiles   []hostTile  `json:"tiles"`
}

// board is the latest look at the fleet, with what it takes to tell a browser only the changes.
type board struct {
	mutex sync.Mutex
	now   fleetSample
	tiles []hostTile
	// epoch changes with the list of hosts, and differs between controllers. Within it, changed holds for each tile the
	// number of the look at which it last changed.
	epoch   string
	looks   uint64
	changed []uint64
	samples []fleetSample
}

func tileOf(host *state.Host, view core.View) hostTile {
	outlook, live := view.Engine().HostStatus(host.Name), view.Live(host.Name)
	tile := hostTile{
		Name: host.Name, Power: outlook.Power, Watts: -1, Cores: host.Facts.Capacity.CPU, Reserved: host.Reserved().CPU,
		Tasks: len(host.Attempts()),
	}
	if drawn, _, _ := watts(host, outlook.Power, view); drawn != nil {
		tile.Watts = *drawn
	}
	on := host.Power == protocol.PowerOn
	if on && live.Stats != nil && !live.Silent {
		tile.Load = math.Round(live.Stats.Load*100) / 100
	}
	switch {
	case host.Fault != "":
		tile.Mark = "fault"
	case on && live.Silent:
		tile.Mark = "silent"
	case host.Drain != "":
		tile.Mark = "drained"
	case host.Hold != nil:
		tile.Mark = "held"
	case host.AdvisedOff:
		tile.Mark = "advised"
	}
	return tile
}

func survey(ctx context.Context, from core.Core) (tiles []hostTile, sum fleetSample, err error) {
	var cores, reserved protocol.CPU
	err = eachHost(ctx, from, func(host *state.Host, view core.View) {
		tile := tileOf(host, view)
		cores, reserved = cores+tile.Cores, reserved+tile.Reserved
		if tile.Power == protocol.PowerOn {
			sum.HostsOn++
		}
		if tile.Watts >= 0 {
			sum.Watts += tile.Watts
			if host.Power == protocol.PowerOn || host.Power == protocol.PowerUnknown || tile.Cores == 0 {
				sum.AlwaysOn += tile.Watts
			} else {
				sum.AlwaysOn += host.Model().Watts.Idle()
			}
			tile.Watts = roughly(tile.Watts)
		}
		tiles = append(tiles, tile)
	})
	sum.Time, sum.Load = time.Now(), float64(reserved)/float64(max(cores, 1))
	return tiles, sum, err
}

func roughly(w protocol.Watts) protocol.Watts {
	if w < 10 {
		return protocol.Watts(math.Round(float64(w)*10) / 10)
	}
	return protocol.Watts(math.Round(float64(w)))
}

// refresh needs the mutex.
func (b *board) refresh(ctx context.Context, from core.Core) error {
	if time.Since(b.now.Time) < boardLife {
		return nil
	}
	tiles, now, err := survey(ctx, from)
	if err != nil {
		return err
	}
	b.now = now
	b.looks++
	if b.epoch == "" || !slices.EqualFunc(tiles, b.tiles, func(x, y hostTile) bool { return x.Name == y.Name }) {
		b.epoch, b.tiles, b.changed = rand.Text(), tiles, make([]uint64, len(tiles))
	}
	for i := range tiles {
		if tiles[i] != b.tiles[i] {
			b.changed[i] = b.looks
		}
	}
	b.tiles = tiles
	return nil
}

type tilesInput struct {
	Since string `query:"since" doc:"The version of the answer before."`
}

func (s *Server) tiles(c call, in *tilesInput) (*body[tileChanges], error) {
	b := &s.dashboard.board
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if err := b.refresh(c, s.core); err != nil {
		return nil, err
	}
	changes := tileChanges{Version: b.epoch + "." + strconv.FormatUint(b.looks, 10), Now: b.now, Tiles: []hostTile{}}
	epoch, digits, _ := strings.Cut(in.Since, ".")
	seen, err := strconv.ParseUint(digits, 10, 64)
	changes.Whole = err != nil || epoch != b.epoch
	for i, tile := range b.tiles {
		if changes.Whole || b.changed[i] > seen {
			changes.Tiles = append(changes.Tiles, tile)
		}
	}
	return answer(changes, nil)
}
