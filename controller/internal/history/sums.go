package history

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/controller/state/tariff"
	"github.com/heporcloud/hepor/protocol"
)

// sum is the counters of an energy entry or of a usage. It is stored as varints, since a report reads millions.
type sum [11]int64

func (s *sum) add(other sum) {
	for i := range s {
		s[i] += other[i]
	}
}

func (s *sum) encode() []byte {
	text := make([]byte, 0, 32)
	for _, counter := range s {
		text = binary.AppendVarint(text, counter)
	}
	return text
}

func decodeSum(text []byte) (s sum) {
	for i := 0; i < len(s) && len(text) > 0; i++ {
		counter, size := binary.Varint(text)
		s[i], text = counter, text[max(size, 1):]
	}
	return s
}

func entrySum(entry *state.EnergyEntry) sum {
	cost, co2 := entry.Bill.Cost, entry.Bill.CO2
	return sum{
		int64(entry.Energy.Total), int64(entry.Energy.Estimated),
		cost.Nano, int64(cost.Rated), int64(cost.Firm), co2.Nano, int64(co2.Rated), int64(co2.Firm),
	}
}

// entry undoes entrySum and labelOf.
func (s *sum) entry(label string) state.EnergyEntry {
	host, label, _ := strings.Cut(label, " ")
	use, label, _ := strings.Cut(label, " ")
	job, owner, _ := strings.Cut(label, " ")
	id, _ := strconv.ParseUint(job, 10, 64) // labelOf wrote it
	return state.EnergyEntry{
		Host: protocol.HostName(host), Use: state.Use(use), Job: protocol.JobID(id), Owner: protocol.UserName(owner),
		Energy: protocol.Energy{Total: protocol.Millijoules(s[0]), Estimated: protocol.Millijoules(s[1])},
		Bill: tariff.Bill{
			Cost: tariff.Charge{Nano: s[2], Rated: protocol.Millijoules(s[3]), Firm: protocol.Millijoules(s[4])},
			CO2:  tariff.Charge{Nano: s[5], Rated: protocol.Millijoules(s[6]), Firm: protocol.Millijoules(s[7])},
		},
	}
}

func labelOf(host protocol.HostName, use state.Use, job protocol.JobID, owner protocol.UserName) string {
	return fmt.Sprintf("%s %s %d %s", host, use, uint64(job), owner)
}

func usageSum(u core.Usage) sum {
	cost, co2 := u.SavedBill.Cost, u.SavedBill.CO2
	return sum{
		int64(u.Energy), int64(u.Tasks), int64(u.Saved), cost.Nano, int64(cost.Rated), co2.Nano, int64(co2.Rated),
		u.Reserved, u.Cores, u.Counted.Milliseconds(), u.On.Milliseconds(),
	}
}

// usage undoes usageSum.
func (s *sum) usage() core.Usage {
	return core.Usage{
		Energy: protocol.Millijoules(s[0]), Tasks: protocol.Millijoules(s[1]), Saved: protocol.Millijoules(s[2]),
		SavedBill: tariff.Bill{
			Cost: tariff.Charge{Nano: s[3], Rated: protocol.Millijoules(s[4])},
			CO2:  tariff.Charge{Nano: s[5], Rated: protocol.Millijoules(s[6])},
		},
		Reserved: s[7], Cores: s[8], Counted: time.Duration(s[9]) * time.Millisecond,
		On: time.Duration(s[10]) * time.Millisecond,
	}
}

// maxPendingSums bounds the memory of a ledger, when one batch settles a long outage of many hosts.
const maxPendingSums = 100_000

// sumBatch adds up the sums of one transaction in memory, so that each is written once and in the order of keys.
type sumBatch struct {
	*writer
	// sums are by bucket, then by key.
	sums    map[string]map[string]*sum
	pending int
	began   int64
}

func (w *writer) addSums(records state.Records) {
	b := sumBatch{writer: w, sums: map[string]map[string]*sum{}, began: int64(number(w.meta().Get(beganKey)))}
	for i := range records.Energy {
		entry := &records.Energy[i]
		amounts, usage := entrySum(entry), core.Usage{Energy: entry.Energy.Total}
		b.spread(rollupsBucket, labelOf(entry.Host, entry.Use, entry.Job, entry.Owner), entry.At, entry.Span, amounts)
		b.spread(totalsBucket, labelOf(entry.Host, entry.Use, 0, entry.Owner), entry.At, entry.Span, amounts)
		if entry.Use == state.UseTasks {
			b.spread(jobDaysBucket, labelOf("", entry.Use, entry.Job, entry.Owner), entry.At, entry.Span, amounts)
			usage.Tasks = usage.Energy
		}
		b.addUsage(entry.Host, entry.At, entry.Span, usage)
	}
	for _, stretch := range records.Stretches {
		usage := core.Usage{
			Saved: stretch.Saved, SavedBill: stretch.SavedBill, Counted: stretch.Span,
			Reserved: int64(stretch.Reserved) * stretch.Span.Milliseconds(),
			Cores:    int64(stretch.Cores) * stretch.Span.Milliseconds(),
		}
		if stretch.On {
			usage.On = stretch.Span
		}
		b.addUsage(stretch.Host, stretch.At, stretch.Span, usage)
	}
	b.store()
	w.saveError(w.meta().Put(beganKey, key(uint64(b.began))))
}

func (b *sumBatch) addUsage(host protocol.HostName, end state.Moment, span time.Duration, usage core.Usage) {
	if start := end.UnixMilli - span.Milliseconds(); b.began == 0 || start < b.began {
		b.began = max(start, 0)
	}
	b.spread(hostUsageBucket, string(host), end, span, usageSum(usage))
	b.spread(usageBucket, "", end, span, usageSum(usage))
}

// spread divides amounts among the periods of a span, so that the parts add up to them exactly.
func (b *sumBatch) spread(bucket []byte, label string, end state.Moment, span time.Duration, amounts sum) {
	period, length := periodOf(bucket).Milliseconds(), max(span.Milliseconds(), 1)
	start := max(end.UnixMilli-length, 0)
	var given sum
	for at := start - start%period; at < start+length; at += period {
		var part sum
		for i, amount := range amounts {
			part[i] = tariff.Scale(amount, min(at+period-start, length), length) - given[i]
		}
		given.add(part)
		b.add(string(bucket), string(key(uint64(at)))+label, part)
	}
}

func (b *sumBatch) add(bucket, at string, part sum) {
	if b.sums[bucket] == nil {
		b.sums[bucket] = map[string]*sum{}
	}
	if earlier := b.sums[bucket][at]; earlier != nil {
		earlier.add(part)
		return
	}
	b.sums[bucket][at] = &part
	b.pending++
	if b.pending == maxPendingSums {
		b.store()
	}
}

func (b *sumBatch) store() {
	for name, sums := range b.sums {
		for _, at := range slices.Sorted(maps.Keys(sums)) {
			sums[at].add(decodeSum(tableOf(b.tx, []byte(name)).Get([]byte(at))))
			b.put([]byte(name), []byte(at), sums[at].encode())
		}
	}
	clear(b.sums)
	b.pending = 0
}
