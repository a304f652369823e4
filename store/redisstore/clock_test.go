package redisstore

import (
	"testing"
	"time"

	"github.com/larder/larder/internal/testredis"
	"github.com/larder/larder/store"
)

func TestAWriteIsNotLateBecauseTheClocksDisagree(t *testing.T) {
	s, err := New(testredis.Start(t).Client(t), "app", Options{Timeout: 10 * time.Second})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	s.link.ahead.Store(-time.Hour.Microseconds())
	if version, err := s.Set(t.Context(), store.Key{Name: "k"}, store.Write{TTL: time.Hour}); version == 0 {
		t.Errorf("it was not stored: %v", err)
	}
}
