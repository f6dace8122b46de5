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

	"github.com/heporcloud/hepor/controller/internal/accounting"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// tileMaxAge is how long one scan of the fleet serves every browser, so that more browsers cost the engine nothing.
const tileMaxAge = 500 * time.Millisecond

// hostTile is the little that the dashboard shows of every host. Its numbers are rounded, so that it changes seldom.
type hostTile struct {
	Name  protocol.HostName `json:"name"`
	Power protocol.Power    `json:"power"`
	Watts protocol.Watts    `json:"watts" doc:"Negative if unknown."`
	Load  float64           `json:"load,omitempty" doc:"The busy share of its cores."`
	Cores protocol.CPU      `json:"cores"`
	// Reserved is the part of Cores that tasks hold.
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

// fleetMonitor serves the dashboard's view of the fleet. It caches the latest scan, tracks which tiles have changed
// since a browser last asked, and keeps the last hour's totals.
type fleetMonitor struct {
	core core.Replica

	mutex sync.Mutex
	now   fleetSample
	tiles []hostTile
	// epoch changes with the list of hosts, and differs between controllers. Within an epoch, changed holds for each tile
	// the value of scans at its last change.
	epoch   string
	scans   uint64
	changed []uint64
	samples []fleetSample
}

func (m *fleetMonitor) routes(r *router) {
	route(r, "GET /v1/dashboard/tiles", protocol.RoleViewer, "reading the tiles of hosts", m.listTiles)
	route(r, "GET /v1/dashboard/recent", protocol.RoleViewer, "reading the last hour's power and load", m.recent)
}

func tileOf(host *state.Host, view core.View) hostTile {
	status, live := view.Engine().HostStatus(host.Name), view.Live(host.Name)
	tile := hostTile{
		Name: host.Name, Power: status.Power, Watts: -1, Cores: host.Facts.Capacity.CPU, Reserved: host.Reserved().CPU,
		Tasks: len(host.Attempts()),
	}
	if drawn, _, _ := accounting.Draw(host, status.Power, view); drawn != nil {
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

func scanFleet(ctx context.Context, from core.Replica) (tiles []hostTile, sum fleetSample, err error) {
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
			tile.Watts = roundWatts(tile.Watts)
		}
		tiles = append(tiles, tile)
	})
	sum.Time, sum.Load = time.Now(), float64(reserved)/float64(max(cores, 1))
	return tiles, sum, err
}

func roundWatts(w protocol.Watts) protocol.Watts {
	if w < 10 {
		return protocol.Watts(math.Round(float64(w)*10) / 10)
	}
	return protocol.Watts(math.Round(float64(w)))
}

// refresh scans the fleet unless the last scan is fresh. The caller holds the mutex.
func (m *fleetMonitor) refresh(ctx context.Context) error {
	if time.Since(m.now.Time) < tileMaxAge {
		return nil
	}
	tiles, now, err := scanFleet(ctx, m.core)
	if err != nil {
		return err
	}
	m.now = now
	m.scans++
	if m.epoch == "" || !slices.EqualFunc(tiles, m.tiles, func(x, y hostTile) bool { return x.Name == y.Name }) {
		m.epoch, m.tiles, m.changed = rand.Text(), tiles, make([]uint64, len(tiles))
	}
	for i := range tiles {
		if tiles[i] != m.tiles[i] {
			m.changed[i] = m.scans
		}
	}
	m.tiles = tiles
	return nil
}

type tilesInput struct {
	Since string `query:"since" doc:"The version of the answer before."`
}

func (m *fleetMonitor) listTiles(c call, in *tilesInput) (*body[tileChanges], error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if err := m.refresh(c); err != nil {
		return nil, err
	}
	changes := tileChanges{Version: m.epoch + "." + strconv.FormatUint(m.scans, 10), Now: m.now, Tiles: []hostTile{}}
	epoch, digits, _ := strings.Cut(in.Since, ".")
	seen, err := strconv.ParseUint(digits, 10, 64)
	changes.Whole = err != nil || epoch != m.epoch
	for i, tile := range m.tiles {
		if changes.Whole || m.changed[i] > seen {
			changes.Tiles = append(changes.Tiles, tile)
		}
	}
	return answer(changes, nil)
}
