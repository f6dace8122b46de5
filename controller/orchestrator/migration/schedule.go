package migration

import (
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// schedule times the rounds of consolidation, and divides those of a large fleet into sectors.
type schedule struct {
	// at is when the next sector is due, and last when the one before it ran. A small fleet is one sector.
	at, last state.Time
	// sector is the next of the round under way, and rounds counts the finished rounds.
	sector, rounds int
	// requested is set if a round was asked for in the middle of another.
	requested bool
}

// period returns the time between rounds. It is shortened where hosts are to sleep sooner than a round would come.
func period(settings *protocol.Settings) time.Duration {
	if after := settings.SleepAfter.Std(); after > 0 {
		return min(max(after, roundGap), roundPeriod)
	}
	return roundPeriod
}

// request asks for a round as soon as roundGap allows.
func (s *schedule) request(now state.Time) {
	s.at, s.requested = min(s.at, max(now, s.last.Add(roundGap))), s.sector > 0
}

// nextSector returns the hosts of the next part of a round, and sets when the one after it is due. Each round divides
// the hosts differently, so that any two share a sector sooner or later.
func (s *schedule) nextSector(all []*Host, now state.Time, period time.Duration) []*Host {
	hosts, sectors := all, 1
	if len(all) > maxWholeFleet {
		sectors = (len(all) + sectorSize - 1) / sectorSize
		hosts = make([]*Host, 0, sectorSize)
		for i, h := range all {
			if hash(i, s.rounds)%sectors == s.sector {
				hosts = append(hosts, h)
			}
		}
	}
	s.last, s.at, s.sector = now, now.Add(sectorGap), s.sector+1
	if s.sector >= sectors {
		s.sector, s.rounds, s.at = 0, s.rounds+1, now.Add(period)
		if s.requested {
			s.request(now)
		}
	}
	return hosts
}

// hash returns a number that looks random, but is the same in every replay.
func hash(index, round int) int {
	const odd = 0x9e3779b97f4a7c15
	mixed := (uint64(index)<<32 + uint64(round) + 1) * odd
	return int((mixed ^ mixed>>29) * odd >> 40)
}
