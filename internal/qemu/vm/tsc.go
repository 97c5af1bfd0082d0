package vm

import (
	"math"
	"time"
)

// readTSC returns the CPU's time-stamp counter.
func readTSC() uint64

// hostTSCKilohertz measures the rate of the counter that an emulated guest reads.
func hostTSCKilohertz() uint64 {
	firstCount, firstTime := sampleTSC()
	time.Sleep(5 * time.Millisecond)
	lastCount, lastTime := sampleTSC()
	return (lastCount - firstCount) * uint64(time.Millisecond) / uint64(lastTime.Sub(firstTime))
}

// sampleTSC keeps the quickest of a few readings, which nothing interrupted.
func sampleTSC() (count uint64, at time.Time) {
	quickest := uint64(math.MaxUint64)
	for range 10 {
		before, now, after := readTSC(), time.Now(), readTSC()
		if after-before < quickest {
			quickest, count, at = after-before, before+(after-before)/2, now
		}
	}
	return count, at
}
