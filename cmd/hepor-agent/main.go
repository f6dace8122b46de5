// Command hepor-agent runs a Hepor cluster's tasks on one host.
package main

import (
	"os"

	"github.com/heporcloud/hepor/agent"
)

func main() { os.Exit(agent.Main(os.Args[1:])) }
