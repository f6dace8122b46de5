package redfish

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/heporcloud/hepor/bmc/internal/driver"
	"github.com/heporcloud/hepor/protocol"
)

const (
	layoutTTL = time.Hour
	// partialLayoutTTL is for a layout that was found while the BMC failed some requests.
	partialLayoutTTL = 30 * time.Second
)

// layout is where one system's readings are. Finding it may take a hundred requests, so it is remembered.
type layout struct {
	// whole holds the chassis whose meter and cap stand for the whole system, best first. parts holds its others.
	whole, parts []chassis
	// sensors holds, for each Sensors collection that has been searched, the members worth polling.
	sensors  map[link]sensorLinks
	controls map[link]link
	expires  time.Time
	// sawOn is whether the system was on at the search. Some BMCs list sensors only then.
	sawOn bool
}

// inventory is all of a BMC's systems and chassis.
type inventory struct {
	systems    []computerSystem
	chassis    []chassis
	incomplete bool
}

func (d *Driver) layout(ctx context.Context, name string, power protocol.Power) (*layout, error) {
	if _, found := d.resolved[name]; !found {
		if _, err := d.system(ctx, name); err != nil {
			return nil, err
		}
	}
	uri := d.resolved[name].uri
	known := d.layouts[uri]
	if known != nil && time.Now().Before(known.expires) && (known.sawOn || power != protocol.PowerOn) {
		return known, nil
	}
	all, err := d.inventory(ctx)
	if err != nil {
		return nil, err
	}
	// One inventory serves every system of a chassis.
	for _, system := range all.systems {
		if _, found := d.layouts[system.uri]; !found {
			d.layouts[system.uri] = all.layoutOf(system.uri)
		}
	}
	d.layouts[uri] = all.layoutOf(uri)
	return d.layouts[uri], nil
}

func (d *Driver) inventory(ctx context.Context) (inventory, error) {
	systems, unread, err := d.systems(ctx)
	if err != nil {
		return inventory{}, err
	}
	all := inventory{systems: systems, incomplete: unread != nil}
	uris, err := d.members(ctx, d.session.root.Chassis)
	if err != nil && !answered(err) {
		return inventory{}, err
	}
	all.incomplete = all.incomplete || errors.Is(err, driver.ErrUnreachable)
	for _, system := range systems {
		uris = append(uris, system.Links.Chassis...)
	}
	slices.Sort(uris)
	for _, uri := range slices.Compact(uris) {
		switch found, err := get[chassis](ctx, d, uri); {
		case err == nil:
			found.uri = uri
			all.chassis = append(all.chassis, found)
		case !answered(err):
			return inventory{}, err
		case errors.Is(err, driver.ErrUnreachable):
			all.incomplete = true
		}
	}
	return all, nil
}

func (s inventory) layoutOf(uri link) *layout {
	l := &layout{sensors: map[link]sensorLinks{}, controls: map[link]link{}, expires: time.Now().Add(layoutTTL)}
	if s.incomplete {
		l.expires = time.Now().Add(partialLayoutTTL)
	}
	index := slices.IndexFunc(s.systems, func(system computerSystem) bool { return system.uri == uri })
	if index < 0 {
		return l
	}
	system := s.systems[index]
	l.sawOn = system.power() == protocol.PowerOn
	own := s.chassisOf(system)
	for _, c := range own {
		switch {
		case s.isShared(c, system):
		case c.isPart() && len(own) > 1:
			l.parts = append(l.parts, c)
		default:
			l.whole = append(l.whole, c)
		}
	}
	if len(l.whole) == 0 && len(l.parts) == 1 && l.parts[0].ChassisType == "Module" {
		l.whole, l.parts = l.parts, nil // a microserver's module in a shared enclosure
	}
	slices.SortStableFunc(l.whole, func(a, b chassis) int { return cmp.Compare(a.depth(own), b.depth(own)) })
	return l
}

// chassisOf returns the chassis linked with a system in either direction or, failing that, the one with its ID.
func (s inventory) chassisOf(system computerSystem) []chassis {
	if linked := filter(s.chassis, func(c chassis) bool { return c.holds(system) }); len(linked) > 0 {
		return linked
	}
	return filter(s.chassis, func(c chassis) bool { return c.ID == system.ID })
}

// isShared reports whether c also holds another host, whose watts its meter would count too. A board that takes no
// reset is not a host.
func (s inventory) isShared(c chassis, system computerSystem) bool {
	for _, uri := range c.Links.ComputerSystems {
		if s.incomplete && !slices.ContainsFunc(s.systems, func(read computerSystem) bool { return read.uri == uri }) {
			return true
		}
	}
	return slices.ContainsFunc(s.systems, func(other computerSystem) bool {
		return other.uri != system.uri && other.resettable() && c.holds(other)
	})
}

func (c chassis) holds(system computerSystem) bool {
	return slices.Contains(system.Links.Chassis, c.uri) || slices.Contains(c.Links.ComputerSystems, system.uri)
}

func (c chassis) isPart() bool {
	return slices.Contains([]text{"Component", "Module", "StorageEnclosure", "Expansion"}, c.ChassisType)
}

// depth is 1 for a chassis inside one of the others, and else 0.
func (c chassis) depth(others []chassis) int {
	if slices.ContainsFunc(others, func(outer chassis) bool { return outer.uri == c.Links.ContainedBy }) {
		return 1
	}
	return 0
}
