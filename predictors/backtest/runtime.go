package backtest

import (
	"io"
	"strconv"
	"time"

	"github.com/heporcloud/hepor/predictors/runtime"
	"github.com/heporcloud/hepor/simhost/trace"
)

// RuntimeScore says how well the runtimes of a log were predicted.
type RuntimeScore struct {
	Jobs int `json:"jobs"`
	// Accuracy is the mean of min(predicted, true) / max(predicted, true).
	Accuracy float64 `json:"accuracy"`
	// Baseline is the accuracy of the mean of each user's last two runs.
	Baseline float64 `json:"baseline_accuracy"`
	// WithinP90 is the share of jobs that ended within their predicted 90th percentile.
	WithinP90 float64 `json:"within_p90"`
}

// Runtimes predicts each job of a log at its submission, and returns the predictions in the order of the jobs.
func Runtimes(log *trace.Trace) ([]time.Duration, RuntimeScore) {
	points := make([]time.Duration, 0, len(log.Jobs))
	score := RuntimeScore{Jobs: len(log.Jobs)}
	Reveal(log, func(history *runtime.History, job runtime.Job, truth time.Duration) {
		prediction := history.Predict(job)
		points = append(points, prediction.Point)
		score.Accuracy += accuracy(prediction.Point, truth)
		score.Baseline += accuracy(history.LastTwo(job), truth)
		if truth <= prediction.Quantile(0.9) {
			score.WithinP90++
		}
	})
	count := float64(score.Jobs)
	score.Accuracy, score.Baseline, score.WithinP90 = score.Accuracy/count, score.Baseline/count, score.WithinP90/count
	return points, score
}

// Reveal visits each job in order, with a history of the jobs that had ended by its submission.
func Reveal(log *trace.Trace, visit func(history *runtime.History, job runtime.Job, truth time.Duration)) {
	var history runtime.History
	inTimeOrder(log, func(i int) { visit(&history, submitted(log.Jobs[i]), log.Jobs[i].Runtime) },
		func(i int, at time.Duration) {
			history.Add(runtime.Run{Job: submitted(log.Jobs[i]), Runtime: log.Jobs[i].Runtime, Ended: at})
		})
}

func submitted(job trace.Job) runtime.Job {
	return runtime.Job{
		User: job.User, Name: job.Name, Tasks: job.Tasks, Millicores: int64(job.Each.CPU),
		Requested: job.Requested, Priority: job.Priority, Submitted: job.Submit,
	}
}

func accuracy(predicted, truth time.Duration) float64 {
	return float64(min(predicted, truth)) / float64(max(predicted, truth))
}

// WriteRuntimes writes the CSV job,predicted_s.
func WriteRuntimes(out io.Writer, log *trace.Trace, points []time.Duration) error {
	return writeColumn(out, log, "predicted_s", func(i int) string {
		return strconv.FormatFloat(points[i].Seconds(), 'f', 3, 64)
	})
}
