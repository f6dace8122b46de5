package quotes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

// clusterTimeout is how long one cluster of several may keep the others' answers waiting.
const clusterTimeout = 10 * time.Second

// askClusters asks every cluster of the client file at once. One that fails is reported and skipped, unless all do.
func askClusters(cmd *cobra.Command, ask func(context.Context, *client.Client, client.Config) ([]protocol.Quote, error),
) (quotes []offers, skipped []skippedCluster, err error) {
	names, err := client.Names()
	if err != nil {
		return nil, nil, err
	}
	ctx, answers, failures := cmd.Context(), make([][]protocol.Quote, len(names)), make([]error, len(names))
	if len(names) > 1 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, clusterTimeout)
		defer cancel()
	}
	var asking sync.WaitGroup
	for i, name := range names {
		var c *client.Client
		config, err := client.FindNamed(name)
		if err == nil {
			c, err = cli.ConnectTo(config)
		}
		failures[i] = err
		if err == nil {
			asking.Go(func() { answers[i], failures[i] = ask(ctx, c, config) })
		}
	}
	asking.Wait()
	if len(names) == 1 && failures[0] != nil || cmd.Context().Err() != nil {
		return nil, nil, cmp.Or(cmd.Context().Err(), failures[0])
	}
	quotes = []offers{}
	for i, name := range names {
		if errors.Is(failures[i], context.DeadlineExceeded) {
			failures[i] = fmt.Errorf("it did not answer within %s", console.Duration(clusterTimeout))
		}
		if failures[i] != nil {
			skipped = append(skipped, skip(cmd, name, failures[i].Error()))
			continue
		}
		for _, quote := range answers[i] {
			quotes = append(quotes, offersOf(&quote, name, len(names) > 1 || os.Getenv(client.ClusterVariable) != ""))
		}
	}
	if len(skipped) == len(names) {
		return nil, nil, errors.New("every cluster was skipped")
	}
	return quotes, skipped, nil
}

func skip(cmd *cobra.Command, cluster, cause string) skippedCluster {
	console.Progress(cmd, "skipping the cluster %s: %s", cluster, cause)
	return skippedCluster{Cluster: cluster, Cause: cause}
}
