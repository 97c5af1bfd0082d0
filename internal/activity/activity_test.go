package activity

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAStepThatLastsIsAnnounced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := make(chan string, 2)
		ctx := Watch(t.Context(), Watcher{Slow: func(step string) { slow <- step }})
		for step, length := range map[string]time.Duration{"quick": patience / 2, "long": 3 * patience} {
			done := Step(ctx, step)
			time.Sleep(length)
			done()
		}
		time.Sleep(time.Hour)
		var announced []string
		for len(slow) > 0 {
			announced = append(announced, <-slow)
		}
		if !slices.Equal(announced, []string{"long"}) {
			t.Errorf("announced %q", announced)
		}
	})
}
