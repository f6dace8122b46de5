package compare

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/heporcloud/hepor/internal/yamlfile"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
)

// settings applies assignments to the defaults. Beside the keys of protocol.Settings it takes "budget" for the watts of
// the whole fleet, and "budget.GROUP" for those of a group.
func settings(s protocol.Settings, assignments []string, f *fleet.Fleet) (*protocol.Settings, error) {
	s.Mode = protocol.Act
	for _, assignment := range assignments {
		key, value, found := strings.Cut(assignment, "=")
		key = strings.TrimSpace(key)
		var err error
		switch first, group, _ := strings.Cut(key, "."); {
		case !found:
			err = fmt.Errorf("%q has no value; write KEY=VALUE", assignment)
		case strings.EqualFold(first, "budget"):
			err = setBudget(&s, group, value)
		default:
			err = yamlfile.Set(&s, key, value)
		}
		if err != nil {
			return nil, err
		}
	}
	if s.Mode != protocol.Act {
		return nil, errors.New("mode: a replay always acts; for hosts that stay on, use --policy always-on")
	}
	for _, budget := range s.Budgets {
		inGroup := func(m fleet.Model) bool { return slices.Contains(m.Groups, budget.Group) }
		if budget.Group != "" && !slices.ContainsFunc(f.Models, inGroup) {
			return nil, fmt.Errorf("budgets: no host of the fleet has %q among its groups", budget.Group)
		}
	}
	return &s, s.Validate()
}

func setBudget(s *protocol.Settings, group, text string) error {
	number, kilo := strings.CutSuffix(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "w"), "k")
	watts, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil {
		return fmt.Errorf("budget: %q is not a power; write one such as 4500 or 4.5kW", text)
	}
	if kilo {
		watts *= 1000
	}
	s.Budgets = slices.DeleteFunc(s.Budgets, func(b protocol.Budget) bool { return b.Group == group })
	s.Budgets = append(s.Budgets, protocol.Budget{Group: group, Watts: protocol.Watts(watts)})
	return nil
}
