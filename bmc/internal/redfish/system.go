package redfish

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/heporcloud/hepor/bmc/internal/driver"
	"github.com/heporcloud/hepor/protocol"
)

// systemRef is the system that a name was found to mean.
type systemRef struct {
	uri link
	id  text
}

// Power implements driver.Driver.
func (d *Driver) Power(ctx context.Context, name string) (protocol.Power, error) {
	system, err := d.system(ctx, name)
	return system.power(), err
}

func (s computerSystem) power() protocol.Power {
	switch strings.ToLower(string(s.PowerState)) {
	case "on":
		return protocol.PowerOn
	case "off":
		return protocol.PowerOff
	case "poweringon":
		return protocol.PowerBooting
	case "poweringoff":
		return protocol.PowerStopping
	default:
		return protocol.PowerUnknown
	}
}

func (s computerSystem) resettable() bool { return s.Actions.Reset.Target != "" }

func (s computerSystem) isCalled(name string) bool {
	return name == "" || toLink(name) == s.uri ||
		slices.ContainsFunc([]text{s.ID, s.Name, s.HostName, s.SerialNumber, s.UUID}, func(own text) bool {
			return strings.EqualFold(string(own), name)
		})
}

// system reads the named system afresh. It checks a remembered URI each time, since a BMC may renumber its systems.
func (d *Driver) system(ctx context.Context, name string) (computerSystem, error) {
	known, isResolved := d.resolved[name]
	if isResolved {
		system, err := d.systemAt(ctx, known.uri)
		if err == nil && system.ID == known.id && system.isCalled(name) {
			return system, nil
		}
		if err != nil && !answered(err, http.StatusNotFound) {
			return computerSystem{}, err
		}
		delete(d.layouts, known.uri)
	}
	systems, unread, err := d.systems(ctx)
	if err != nil {
		return computerSystem{}, err
	}
	system, err := choose(systems, name)
	// If some system could not be read, any name but an exact ID might match that one too.
	if unread != nil && (err != nil || string(system.ID) != name) {
		return computerSystem{}, unread
	}
	if err == nil {
		d.resolved[name] = systemRef{uri: system.uri, id: system.ID}
	}
	return system, err
}

func (d *Driver) systemAt(ctx context.Context, uri link) (computerSystem, error) {
	system, err := get[computerSystem](ctx, d, uri)
	system.uri, system.ID = uri, cmp.Or(system.ID, text(path.Base(string(uri))))
	return system, err
}

// systems returns the systems in the order of their IDs, and why any that the BMC lists is not among them.
func (d *Driver) systems(ctx context.Context) (systems []computerSystem, unread, err error) {
	if err := d.session.open(ctx); err != nil {
		return nil, nil, err
	}
	uris, err := d.members(ctx, d.session.root.Systems)
	if err != nil {
		return nil, nil, err
	}
	slices.Sort(uris)
	for _, uri := range slices.Compact(uris) {
		switch system, err := d.systemAt(ctx, uri); {
		case err == nil:
			systems = append(systems, system)
		case answered(err):
			unread = err
		default:
			return nil, nil, err
		}
	}
	slices.SortStableFunc(systems, func(a, b computerSystem) int { return cmp.Compare(a.ID, b.ID) })
	return systems, unread, nil
}

// choose prefers an exact ID to any other match. Without a name it takes the only system, or the only one that can be
// reset.
func choose(systems []computerSystem, name string) (computerSystem, error) {
	matches := filter(systems, func(s computerSystem) bool { return string(s.ID) == name })
	if len(matches) == 0 {
		matches = filter(systems, func(s computerSystem) bool { return s.isCalled(name) })
	}
	if name == "" && len(matches) > 1 {
		matches = filter(matches, computerSystem.resettable)
	}
	if len(matches) == 1 {
		return matches[0], nil
	}
	failure := &driver.SystemError{Name: name, Matches: len(matches)}
	for _, system := range systems {
		failure.Systems = append(failure.Systems, string(system.ID))
	}
	return computerSystem{}, failure
}

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}

// Describe reads every system, and changes nothing.
func (d *Driver) Describe(ctx context.Context) ([]driver.System, error) {
	systems, unread, err := d.systems(ctx)
	if err != nil || len(systems) == 0 {
		return nil, cmp.Or(err, unread)
	}
	all, err := d.inventory(ctx)
	if err != nil {
		return nil, err
	}
	var described []driver.System
	for _, system := range systems {
		offered, err := d.resetTypes(ctx, system)
		if err != nil {
			return nil, err
		}
		reading, err := d.measure(ctx, all.layoutOf(system.uri))
		if err != nil {
			return nil, err
		}
		reading.Power = system.power()
		described = append(described, driver.System{
			ID: string(system.ID), Name: string(system.Name), Model: string(system.Model),
			Vendor:  string(cmp.Or(system.Manufacturer, d.session.root.Vendor)),
			Reading: reading, ResetTypes: offered, Graceful: slices.Contains(offered, gracefulShutdown),
		})
	}
	return described, nil
}
