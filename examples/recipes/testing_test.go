package recipes_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/larder/larder"
)

func TestASessionEndsOnlyWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, _ := larder.New(nil, larder.Options{}) // a nil store is this process's memory
		defer cache.Close()
		token, _ := logIn(t.Context(), cache, Session{UserID: 7})

		for _, idle := range []time.Duration{29 * time.Minute, 29 * time.Minute, 31 * time.Minute} {
			time.Sleep(idle) // returns at once
			if _, alive, err := resume(t.Context(), cache, token); err != nil || alive != (idle < idleTimeout) {
				t.Errorf("after %v: alive is %v, with error %v", idle, alive, err)
			}
		}
	})
}
