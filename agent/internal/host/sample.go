package host

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/shirou/gopsutil/v3/common"
	"github.com/shirou/gopsutil/v3/disk"
	sensors "github.com/shirou/gopsutil/v3/host"
	"github.com/shirou/gopsutil/v3/load"
	"github.com/shirou/gopsutil/v3/mem"
	"github.com/shirou/gopsutil/v3/net"

	"github.com/heporcloud/hepor/agent/internal/meter"
	"github.com/heporcloud/hepor/agent/internal/sysfs"
	"github.com/heporcloud/hepor/protocol"
)

// Sample leaves at zero what it cannot read.
func (r *Real) Sample(ctx context.Context, stats *protocol.Stats) protocol.Watts {
	if memory, err := mem.VirtualMemoryWithContext(ctx); err == nil {
		stats.MemoryUsed = protocol.Bytes(memory.Total - memory.Available)
	}
	if average, err := load.AvgWithContext(ctx); err == nil {
		stats.LoadAverage = average.Load1
	}
	stats.DiskFree = diskFree(ctx, r.disk)
	// Only hardware counts, for partitions, volumes and bridges pass on the same bytes again.
	if disks := r.hardware("block"); len(disks) > 0 {
		counters, _ := disk.IOCountersWithContext(ctx, disks...)
		for _, counter := range counters {
			stats.DiskRead += protocol.Bytes(counter.ReadBytes)
			stats.DiskWritten += protocol.Bytes(counter.WriteBytes)
		}
	}
	cards := r.hardware("class/net")
	counters, _ := net.IOCountersWithContext(ctx, true)
	for _, counter := range counters {
		if slices.Contains(cards, counter.Name) || len(cards) == 0 && counter.Name != "lo" {
			stats.NetReceived += protocol.Bytes(counter.BytesRecv)
			stats.NetSent += protocol.Bytes(counter.BytesSent)
		}
	}
	// The error only lists the sensors that did not answer.
	temperatures, _ := sensors.SensorsTemperaturesWithContext(
		context.WithValue(ctx, common.EnvKey, common.EnvMap{common.HostSysEnvKey: r.sys}))
	for _, t := range temperatures {
		stats.Temperatures = append(stats.Temperatures, protocol.Temperature{
			Name: t.SensorKey, Reading: protocol.Celsius(t.Temperature), Critical: protocol.Celsius(t.Critical),
		})
	}
	return meter.Hwmon(r.sys)
}

// hardware names the members of a sysfs folder that have a device behind them.
func (r *Real) hardware(folder string) []string {
	var names []string
	for _, device := range sysfs.Find(r.sys, folder+"/*/device") {
		names = append(names, filepath.Base(filepath.Dir(device)))
	}
	return names
}

func diskFree(ctx context.Context, dir string) protocol.Bytes {
	usage, err := disk.UsageWithContext(ctx, dir)
	if err != nil {
		return 0
	}
	return protocol.Bytes(usage.Free)
}
