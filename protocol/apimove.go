package protocol

// MoveRequest asks to move a running task to another host.
type MoveRequest struct {
	// To is empty for the host on which the task would cost least.
	To HostName `json:"to,omitempty"`
}

// MoveState is how far a TaskMove has got.
type MoveState string

// The states.
const (
	Moving     MoveState = "moving"
	Moved      MoveState = "moved"
	MoveFailed MoveState = "failed"
)

// TaskMove is one migration of a task.
type TaskMove struct {
	// Attempt is the new attempt, by which the move is known.
	Attempt AttemptID `json:"attempt"`
	Task    int       `json:"task"`
	From    HostName  `json:"from"`
	To      HostName  `json:"to"`
	// Live is set for a VM. Any other task is restarted with its checkpoint folder.
	Live  bool      `json:"live"`
	State MoveState `json:"state"`
	// Reason says why the move was made, and Failure why it failed.
	Reason  string `json:"reason"`
	Failure string `json:"failure,omitempty"`
	// Expected is the predicted saving of a move that was made to save energy. Saved is set when the new attempt has
	// ended, and is negative for a loss. Both are estimates.
	Expected *Joules `json:"expected_joules,omitempty"`
	Saved    *Joules `json:"saved_joules,omitempty"`
}

// MoveTotals counts a cluster's migrations.
type MoveTotals struct {
	Done   int `json:"done"`
	Failed int `json:"failed"`
	// Judged counts the moves for energy whose outcome is known, and Paid those that saved more than they cost. Saved is
	// the estimated sum over all that were judged.
	Judged int    `json:"judged"`
	Paid   int    `json:"paid"`
	Saved  Joules `json:"saved_joules"`
}

// HostTask is a task that runs on a host.
type HostTask struct {
	Job      JobID    `json:"job"`
	Task     int      `json:"task"`
	Platform Platform `json:"platform"`
	// Stays says why a drain cannot move the task. If it is empty, the task moves once another host has room.
	Stays string `json:"stays,omitempty"`
}
