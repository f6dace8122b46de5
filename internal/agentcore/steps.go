package agentcore

import "github.com/heporcloud/hepor/protocol"

// TakesSteps tells the Core the address at which an attempt does that. It must come before Started.
func (c *Core) TakesSteps(id protocol.AttemptID, address string) {
	if i, known := c.search(id); known {
		c.memory.Attempts[i].Steps = address
	}
}
