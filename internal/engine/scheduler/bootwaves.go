package scheduler

import "time"

// bootQueue returns how long a host that is woken now may have to wait its turn, since only so many boot at once. It
// counts the hosts that are not up and have a booking soon.
func (s *Scheduler) bootQueue() (wait time.Duration) {
	atOnce := s.state.Settings.BootsAtOnce
	if len(s.desk.hosts) < atOnce {
		return 0
	}
	ahead, soon := 0, len(s.desk.hosts)/atOnce+2
	for _, n := range s.desk.hosts {
		boot, calendar := n.Host.Model().Boot.Time.Std(), n.calendar()
		down := n.offer.Standing != Ready && n.offer.Standing != Unavailable
		if down && len(calendar) > 0 && calendar[0].At <= s.now.Add(time.Duration(soon)*boot) {
			ahead, wait = ahead+1, max(wait, boot)
		}
	}
	return wait * time.Duration(ahead/atOnce)
}
