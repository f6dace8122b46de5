package hosts

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/internal/table"
	"github.com/heporcloud/hepor/protocol"
)

// hostRow is one host of a table.
type hostRow struct {
	protocol.HostSetup
	line int
	// newSwitch is set if the row says how the host is switched.
	newSwitch bool
	err       error
}

// hostColumns are the columns that are not hostSettings, each with its other spellings.
var hostColumns = [][]string{
	{"name", "host name", "host", "node", "node name", "server"},
	{"bmc", "bmc url", "bmc address", "bmc ip", "bmc host", "url"},
	{"driver", "protocol", "bmc type", "bmc protocol"},
	{"system", "system id", "outlet"},
	{"username", "user", "bmc user", "bmc username"},
	{"password", "bmc password"},
	{"fingerprint", "bmc fingerprint"},
	{"cipher", "cipher suite"},
	{"mac", "mac address"},
	{"suspend"},
	{"idle-watts"},
	{"peak-watts", "max watts", "full watts"},
}

// hostTable holds the positions of the columns, by their proper names.
type hostTable map[string]table.Column

// readHostTable returns the rows, on top of what is set for the hosts that exist, and the unknown columns.
func readHostTable(source io.Reader, existing []protocol.Host) (rows []hostRow, ignored []string, err error) {
	spellings := slices.Clone(hostColumns)
	for _, setting := range hostSettings {
		spellings = append(spellings, []string{setting.name})
	}
	reader, err := table.NewReader(source, table.Layout{Known: slices.Concat(spellings...)})
	if err != nil && !errors.Is(err, table.ErrNoHeader) {
		return nil, nil, err
	} else if err != nil || reader.Column(hostColumns[0]...) == table.Absent {
		return nil, nil, errors.New(`found no header with a column "name"; start with one such as name,bmc,username,password`)
	}
	columns, unknown := hostTable{}, slices.Clone(reader.Header())
	for _, names := range spellings {
		columns[names[0]] = reader.Column(names...)
		if columns[names[0]] != table.Absent {
			unknown[columns[names[0]]] = ""
		}
	}
	ignored = slices.DeleteFunc(unknown, func(name string) bool { return name == "" })
	rows, err = columns.read(reader, existing)
	if err == nil && len(rows) == 0 {
		err = errors.New("the file lists no host")
	}
	return rows, ignored, cmp.Or(err, rowErrors(rows))
}

func (t hostTable) read(reader *table.Reader, existing []protocol.Host) (rows []hostRow, err error) {
	configs, lines, switches := map[protocol.HostName]protocol.HostConfig{}, map[protocol.HostName]int{}, map[string]int{}
	for _, host := range existing {
		configs[host.Name] = host.Config
	}
	for cells, err := range reader.Rows() {
		if err != nil {
			return nil, err
		}
		if t.isSummary(cells) {
			continue
		}
		name := hostName(cells.Text(t["name"]))
		row := hostRow{HostSetup: protocol.HostSetup{Name: name, Config: configs[name]}, line: cells.Line}
		row.err = cmp.Or(cells.Check(), cells.Wrap(t["name"], checkName(cells.Text(t["name"]))), t.fill(&row, cells))
		control := &row.Config.Control
		switchKey := strings.ToLower(control.URL + " " + control.System + " " + control.MAC)
		switch {
		case row.err != nil:
		case lines[name] != 0:
			row.err = fmt.Errorf("%s is on line %d already", name, lines[name])
		case switches[switchKey] != 0 && control.URL+control.MAC != "" && control.Driver != protocol.CommandDriver:
			row.err = fmt.Errorf("%s has the same switch as the host on line %d; in a chassis, give each its system",
				name, switches[switchKey])
		}
		rows, lines[name], switches[switchKey] = append(rows, row), cells.Line, cells.Line
	}
	return rows, nil
}

// isSummary reports whether a row is the one with which a spreadsheet sums the watts.
func (t hostTable) isSummary(cells table.Row) bool {
	return cells.IsSummary(t["name"]) && cells.Text(t["bmc"])+cells.Text(t["driver"])+cells.Text(t["mac"]) == ""
}

func checkName(typed string) error {
	if _, err := netip.ParseAddr(typed); err == nil {
		return fmt.Errorf("%s is an address, not a host's name", typed)
	}
	return hostName(typed).Validate()
}

func (t hostTable) fill(row *hostRow, cells table.Row) error {
	for _, setting := range hostSettings {
		column := t[setting.name]
		text := cells.Text(column)
		if text == "" {
			continue
		}
		switch setting.unit {
		case "number":
			number, err := cells.Number(column)
			if err != nil {
				return err
			}
			text = strconv.FormatFloat(number, 'f', -1, 64)
		case "bool":
			text = checkboxAsBool(text)
		}
		if err := setting.set(&row.Config, text); err != nil {
			return cells.Wrap(column, err)
		}
	}
	if err := cmp.Or(t.fillCurve(row, cells), t.fillSwitch(row, cells)); err != nil {
		return err
	}
	if target, isBMC := bmcTarget(&row.HostSetup); isBMC {
		target.Password = "" // its user may yet come from a flag
		if err := target.Validate(); err != nil {
			return err
		}
	}
	return row.Config.Validate()
}

// checkboxAsBool turns an x, with which people tick a cell, into true.
func checkboxAsBool(text string) string {
	if strings.EqualFold(text, "x") {
		return "true"
	}
	return text
}

func (t hostTable) fillCurve(row *hostRow, cells table.Row) error {
	idleColumn, peakColumn := t["idle-watts"], t["peak-watts"]
	if hasIdle, hasPeak := cells.Text(idleColumn) != "", cells.Text(peakColumn) != ""; hasIdle != hasPeak {
		return errors.New("idle-watts and peak-watts go together")
	} else if !hasIdle {
		return nil
	}
	idle, idleErr := cells.Number(idleColumn)
	peak, peakErr := cells.Number(peakColumn)
	row.Config.Model.Watts = protocol.Curve{protocol.Watts(idle), protocol.Watts(peak)}
	return cmp.Or(idleErr, peakErr)
}

// driverSpellings has the drivers that are not in package bmc.
var driverSpellings = map[string]protocol.Driver{
	"wol": protocol.WakeOnLAN, "wakeonlan": protocol.WakeOnLAN,
	"command": protocol.CommandDriver, "none": protocol.NoDriver,
}

func (t hostTable) fillSwitch(row *hostRow, cells table.Row) error {
	address, mac, typed := cells.Text(t["bmc"]), cells.Text(t["mac"]), cells.Text(t["driver"])
	row.Password = cells.Text(t["password"])
	driver, known := driverSpellings[table.Key(typed)]
	if named, found := bmc.DriverNamed(protocol.Driver(table.Key(typed))); found {
		driver, known = named.Name, true
	}
	switch {
	case typed != "" && !known:
		return cells.Wrap(t["driver"], fmt.Errorf("%.40q is not %s, wol, command or none", typed, bmc.DriverNames()))
	case known:
	case address != "":
		driver = bmc.DriverFor(address).Name
	case mac != "" && !row.Config.Control.Driver.Senses():
		driver = protocol.WakeOnLAN
	default:
		return nil
	}
	row.newSwitch, row.Config.Control = true, protocol.PowerControl{Driver: driver}
	switch control := &row.Config.Control; driver {
	case protocol.CommandDriver:
		control.URL, control.System, row.Password = address, cells.Text(t["system"]), ""
	case protocol.WakeOnLAN:
		if parsed, err := net.ParseMAC(mac); err == nil {
			mac = parsed.String()
		}
		control.MAC, row.Password = mac, ""
		return cells.Wrap(t["suspend"], parseInto(&control.Suspend, checkboxAsBool(cells.Text(t["suspend"]))))
	case protocol.NoDriver:
		row.Password = ""
	default:
		return t.fillBMC(control, cells)
	}
	return nil
}

func (t hostTable) fillBMC(control *protocol.PowerControl, cells table.Row) error {
	driver, _ := bmc.DriverNamed(control.Driver)
	control.Outlet = driver.Outlet
	control.URL, control.System = bmcURL(cells.Text(t["bmc"]), driver.Scheme), cells.Text(t["system"])
	control.Username, control.Fingerprint = cells.Text(t["username"]), cells.Text(t["fingerprint"])
	if control.URL == "" || bmc.DriverFor(control.URL).Name != control.Driver {
		return fmt.Errorf("the driver %s needs an address of that kind in the column bmc", control.Driver)
	}
	if cells.Text(t["cipher"]) == "" {
		return nil
	}
	cipher, err := cells.Whole(t["cipher"])
	control.Cipher = int(cipher)
	return err
}
