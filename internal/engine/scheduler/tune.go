package scheduler

// T is being tuned.
var T = struct{ Turn, TurnMax, Span, Speeds, Busy, Alone, Boot, Speed, Patience, PatienceRel, Caution float64 }{
	Turn: 1, TurnMax: 12, Span: 0.6, Speeds: 1, Busy: 1, Alone: 1, Boot: 1, Speed: 1, Patience: 400, Caution: 24,
}
