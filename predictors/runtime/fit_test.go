package runtime_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/predictors/backtest"
	"github.com/heporcloud/hepor/predictors/runtime"
	"github.com/heporcloud/hepor/simhost/trace"
)

var fit = flag.Bool("fit", false, "fit the weights of votes to logs, and print them")

type example struct {
	ballots []runtime.Ballot
	// hits says how close each ballot came to the truth, from 0 to 1.
	hits []float64
}

// TestFitWeights finds the weights under which the votes near the true runtime carry the most weight. Each log counts
// the same.
func TestFitWeights(t *testing.T) {
	if !*fit {
		t.Skip("run with -fit")
	}
	var examples []example
	for _, name := range []string{
		"LPC-EGEE-2004-1.2-cln", "NASA-iPSC-1993-3.1-cln", "KTH-SP2-1996-2.1-cln", "HPC2N-2002-2.2-cln",
		"metacentrum-wagap-2013",
	} {
		log, err := trace.Open(testenv.Shared(t, "data/swf/"+name+".swf.gz"), trace.Options{})
		if err != nil {
			t.Fatal(err)
		}
		examples = append(examples, examplesOf(log)...)
	}
	before := likelihood(examples)
	gradientAscent(examples)
	t.Logf("log-likelihood %.4f, was %.4f; weights %.2f", likelihood(examples), before, *runtime.Weights)
}

func examplesOf(log *trace.Trace) []example {
	const perLog = 6000
	var examples []example
	random := rand.New(rand.NewPCG(1, 1))
	backtest.Reveal(log, func(history *runtime.History, job runtime.Job, truth time.Duration) {
		if random.IntN(len(log.Jobs)) >= perLog {
			return
		}
		e := example{ballots: history.Ballots(job)}
		for _, ballot := range e.ballots {
			ratio := ballot.Millis / float64(truth.Milliseconds())
			hit := min(ratio, 1/ratio)
			e.hits = append(e.hits, hit*hit*hit+0.003) // the floor bounds the pull of a job that no vote foresaw
		}
		if len(e.ballots) > 0 {
			examples = append(examples, e)
		}
	})
	return examples
}

// evaluate returns the logarithm of an example's weighted mean hit, and adds its gradient to slope.
func (e example) evaluate(slope []float64) float64 {
	weights := make([]float64, len(e.ballots))
	var total, hit float64
	for i := range e.ballots {
		var log float32
		for term, value := range &e.ballots[i].Terms {
			log += value * runtime.Weights[term]
		}
		weights[i] = math.Exp2(float64(log))
		total, hit = total+weights[i], hit+weights[i]*e.hits[i]
	}
	for i := range e.ballots {
		pull := weights[i] * (e.hits[i]/hit - 1/total)
		for term := range slope {
			slope[term] += pull * float64(e.ballots[i].Terms[term])
		}
	}
	return math.Log(hit / total)
}

func likelihood(examples []example) float64 {
	var sum float64
	for _, e := range examples {
		sum += e.evaluate(nil)
	}
	return sum / float64(len(examples))
}

// gradientAscent is stochastic gradient ascent with RMSProp's step sizes.
func gradientAscent(examples []example) {
	const steps, batch = 3000, 128
	random := rand.New(rand.NewPCG(2, 2))
	squares := make([]float64, len(runtime.Weights))
	for step := range steps {
		slope := make([]float64, len(squares))
		for range batch {
			examples[random.IntN(len(examples))].evaluate(slope)
		}
		left := 1 - float64(step)/steps
		rate := 0.04 * left * left
		for term, pull := range slope {
			squares[term] += (pull*pull - squares[term]) / float64(min(step+1, 100))
			runtime.Weights[term] += float32(rate * pull / (math.Sqrt(squares[term]) + 1e-9))
		}
	}
}
