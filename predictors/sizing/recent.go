package sizing

// summariseRecent sums up the latest runs: each task's mean rate and duration, and its highest rate. A run that lacks a
// task gives the mean of its others.
func summariseRecent(earlier []Run, tasks int) (usual profile, highest []float64) {
	usual, highest = newProfile(tasks), make([]float64, tasks)
	count := 0
	for i := len(earlier) - 1; i >= 0 && count < recentRuns; i-- {
		if !earlier[i].measured(tasks) {
			continue
		}
		count++
		p := profileOf(&earlier[i], tasks)
		otherRate, otherDuration := p.means(func(task int) bool { return !p.imputed[task] }, 0, 0)
		for task := range tasks {
			rate, duration := p.rate[task], p.duration[task]
			if p.imputed[task] {
				rate, duration = otherRate, otherDuration
			}
			usual.rate[task] += (rate - usual.rate[task]) / float64(count)
			usual.duration[task] += (duration - usual.duration[task]) / float64(count)
			highest[task] = max(highest[task], rate)
		}
	}
	return usual, highest
}
