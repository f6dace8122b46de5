package controller

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitersCostLittleAndMissNothing(t *testing.T) {
	const commits = 1000
	for waiters, limit := range map[int64]int64{1: commits + 1, 2000: 25_000} {
		synctest.Test(t, func(t *testing.T) {
			var b changeNotifier
			var committed, wakeups, served atomic.Int64
			for range waiters {
				go func() {
					for changed := b.next(); committed.Load() < commits; changed = b.next() {
						<-changed
						wakeups.Add(1)
					}
					served.Add(1)
				}()
			}
			for range commits {
				time.Sleep(time.Millisecond)
				committed.Add(1)
				b.notify()
			}
			if waiters > 1 {
				time.Sleep(maxGap)
			}
			synctest.Wait()
			if served.Load() != waiters || wakeups.Load() > limit {
				t.Errorf("%d of %d waiters saw the last commit, in %d looks", served.Load(), waiters, wakeups.Load())
			}
		})
	}
}
