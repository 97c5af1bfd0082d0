// Command bench measures agentbox beside its baselines, and prints a table.
// Start it with scripts/bench.sh, which gives it folders of its own.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"
)

// bench holds what the rows share. Its methods panic with a failure, since a
// run with one has nothing to report.
type bench struct {
	ctx    context.Context
	dir    string
	rounds int
}

type failure struct{ error }

func must(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	defer func() {
		switch caught := recover().(type) {
		case nil:
		case failure:
			err = caught
		default:
			panic(caught)
		}
	}()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b := bench{ctx: ctx, dir: os.Getenv("BENCH_DIR")}
	if b.dir == "" {
		return errors.New("start this with scripts/bench.sh")
	}
	only := flag.String("run", "", "only the groups that match")
	flag.IntVar(&b.rounds, "rounds", 7, "how often to measure each slow row")
	if flag.Parse(); flag.Arg(0) == uploadPack {
		return b.uploadPack(flag.Arg(1), flag.Arg(2))
	}
	chosen := get(regexp.Compile(*only))
	fmt.Println("| What | agentbox | Baseline | Ratio | Target |\n|---|---|---|---|---|")
	for _, group := range []struct {
		name    string
		measure func()
	}{
		{"start", b.start}, {"exec", b.exec}, {"diff", b.diff}, {"proxy", b.proxy},
		{"server", b.server}, {"idle", b.idle}, {"scale", b.scale},
	} {
		if chosen.MatchString(group.name) {
			group.measure()
		}
	}
	return nil
}

// trial does something once, and says how long the part that counts took.
type trial func() time.Duration

func timed(do func()) time.Duration {
	began := time.Now()
	do()
	return time.Since(began)
}

// medians interleaves the trials, after a round that warms them up.
func medians(rounds int, trials ...trial) []time.Duration {
	times := make([][]time.Duration, len(trials))
	for range rounds + 1 {
		for i, try := range trials {
			times[i] = append(times[i], try())
		}
	}
	middles := make([]time.Duration, len(trials))
	for i := range trials {
		middles[i] = slices.Sorted(slices.Values(times[i][1:]))[rounds/2]
	}
	return middles
}

func compare(what string, ours, baseline time.Duration, target float64) {
	ratio := ours.Seconds() / baseline.Seconds()
	fmt.Printf("| %s | %s | %s | %.2f× | %g×%s |\n", what, short(ours), short(baseline), ratio, target, missed(ratio > target))
}

func report(what string, value, limit float64, unit string) {
	fmt.Printf("| %s | %.1f%s | | | %g%[3]s%[5]s |\n", what, value, unit, limit, missed(value > limit))
}

func missed(is bool) string {
	if is {
		return ", missed"
	}
	return ""
}

func short(d time.Duration) string {
	switch {
	case d >= time.Second:
		return fmt.Sprintf("%.2f s", d.Seconds())
	case d >= 20*time.Millisecond:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
}
