package controller

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitersCostLittleAndMissNothing(t *testing.T) {
	const commits = 1000
	for waiters, most := range map[int64]int64{1: commits + 1, 2000: 25_000} {
		synctest.Test(t, func(t *testing.T) {
			var b beacon
			var committed, looks, served atomic.Int64
			for range waiters {
				go func() {
					for changed := b.next(); committed.Load() < commits; changed = b.next() {
						<-changed
						looks.Add(1)
					}
					served.Add(1)
				}()
			}
			for range commits {
				time.Sleep(time.Millisecond)
				committed.Add(1)
				b.fire()
			}
			if waiters > 1 {
				time.Sleep(maxRest)
			}
			if synctest.Wait(); served.Load() != waiters || looks.Load() > most {
				t.Errorf("%d of %d waiters saw the last commit, in %d looks", served.Load(), waiters, looks.Load())
			}
		})
	}
}
