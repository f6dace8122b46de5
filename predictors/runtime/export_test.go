package runtime

// Weights lets the fit print what it starts from and try what it finds.
var Weights = &weights

// Ballot is one vote, with the terms that its weight is a weighted sum of.
type Ballot struct {
	Millis float64
	Terms  [terms]float32
}

// Ballots returns the votes on a job, or none if there is no history.
func (h *History) Ballots(job Job) []Ballot {
	defer func(kept [terms]float32) { weights = kept }(weights)
	var ballots []Ballot
	for term := range weights {
		weights = [terms]float32{}
		weights[term] = 1
		votes, runs := h.collectVotes(job, nil)
		if runs == 0 {
			return nil
		}
		if ballots == nil {
			ballots = make([]Ballot, len(votes))
		}
		for i, v := range votes {
			ballots[i].Millis, ballots[i].Terms[term] = float64(v.runtime), v.weight
		}
	}
	return ballots
}
