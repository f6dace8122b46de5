package protocol

import "testing"

func TestOnlyACountdownIsNoNewReasonToWait(t *testing.T) {
	waking := WaitReason{"waking a, about 9 s", WaitHostWaking, "a"}
	queued := WaitReason{"with 2 jobs ahead of it", WaitResources, ""}
	for _, c := range []struct {
		earlier, later WaitReason
		same           bool
	}{
		{waking, WaitReason{"waking a, about 3 s", WaitHostWaking, "a"}, true},
		{waking, WaitReason{"waking b, about 9 s", WaitHostWaking, "b"}, false},
		{waking, WaitReason{"waiting for a to be ready, about 9 s", WaitHostStarting, "a"}, false},
		{queued, queued, true},
		{queued, WaitReason{"with 1 job ahead of it", WaitResources, ""}, false},
	} {
		if got := c.later.SameWait(c.earlier); got != c.same {
			t.Errorf("%v after %v: same is %v", c.later, c.earlier, got)
		}
	}
}
