package protocol

// Sizing compares a job's request with what its earlier runs used, and says whether less is reserved.
type Sizing struct {
	// Asked is for each task, and Estimate for the one that needs most, with its margin.
	Asked    Resources `json:"asked"`
	Estimate Resources `json:"estimate"`
	// Shrunk says that estimates are reserved in place of requests. If it is not set, Why says why.
	Shrunk bool   `json:"shrunk"`
	Why    string `json:"why,omitempty"`
	// Runs is the number of earlier runs under the job's name.
	Runs int `json:"runs"`
	// UsualCores and UsualRuntime are those of a task that does not straggle, or zero if they are not known.
	UsualCores   CPU      `json:"usual_cores"`
	UsualRuntime Duration `json:"usual_runtime_s"`
	// Expected are the tasks that were predicted to be energy stragglers. Stragglers and LongTails have shown themselves.
	Expected   []int `json:"expected_stragglers"`
	Stragglers []int `json:"stragglers"`
	LongTails  []int `json:"long_tails"`
}

// TaskSizes compares what each task of a job asked for with the most that any of them reserved and used.
type TaskSizes struct {
	Asked    Resources `json:"asked"`
	Reserved Resources `json:"reserved"`
	// Used is mean CPU and peak memory, of the attempts that have ended.
	Used Resources `json:"used"`
}

// Verdict is what is wrong with a request.
type Verdict string

// The verdicts.
const (
	TooMuch   Verdict = "too-much"
	TooLittle Verdict = "too-little"
)

// SizeAdvice is about the jobs of one user and name, since their request last changed.
type SizeAdvice struct {
	Owner   UserName `json:"owner"`
	Name    string   `json:"name"`
	Verdict Verdict  `json:"verdict"`
	Jobs    int      `json:"jobs"`
	// Asked and Suggested are for each task. Used is the highest mean CPU and peak memory of a recent task.
	Asked     Resources `json:"asked"`
	Used      Resources `json:"used"`
	Suggested Resources `json:"suggested"`
	// Killed counts the tasks that ran out of the memory that they had asked for.
	Killed int `json:"killed"`
	// AtStake is what the killed tasks used, or for TooMuch an estimate: the share of their hosts' idle energy that the
	// tasks asked for and did not need. Freed is the part of that which right-sizing did not reserve.
	AtStake Joules `json:"at_stake_joules"`
	Freed   Joules `json:"freed_joules"`
	// Barred says why the jobs are no longer shrunk.
	Barred string `json:"barred,omitempty"`
}
