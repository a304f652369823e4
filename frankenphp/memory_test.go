package frankenphp_test

import (
	"context"
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/larder/larder"
)

func TestMemoryIsFlat(t *testing.T) {
	s := newHost(t).worker()
	// The least of several readings leaves out garbage that is not yet collected.
	leastAfter := func(requests int) int {
		least := math.MaxInt
		for range requests / 2000 {
			var clients sync.WaitGroup
			for range 4 {
				clients.Go(func() {
					for range 500 {
						if answer := s.get("/mix"); answer != "" {
							t.Error(answer)
							return
						}
					}
				})
			}
			clients.Wait()
			least = min(least, privateBytes(t, s.Pid))
		}
		return least
	}
	leastAfter(10_000)
	early := leastAfter(10_000)
	leastAfter(70_000)
	late := leastAfter(10_000)
	t.Logf("private memory: %d KiB early, %d KiB late", early>>10, late>>10)
	if perRequest := (late - early) / 80_000; perRequest > 32 {
		t.Errorf("memory grew by %d bytes a request", perRequest)
	}
}

func privateBytes(t *testing.T, pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(t, err)
	kib, err := strconv.Atoi(string(regexp.MustCompile(`RssAnon:\s*(\d+)`).FindSubmatch(status)[1]))
	must(t, err)
	return kib << 10
}

func TestAReplyThatPassesTheMemoryLimitEndsOnlyItsRequestAndIsNotKept(t *testing.T) {
	const requests, size = 150, 900 << 10
	for _, method := range []string{"get", "getMany"} {
		t.Run(method, func(t *testing.T) {
			h := newHost(t)
			s := h.serve(testApp + "exhaust.php")
			for range requests {
				h.set("large", strings.Repeat("x", size)) // Replies of one version would share their memory.
				contains(t, s.get("/?method="+method), "Allowed memory size")
			}
			used := privateBytes(t, s.Pid)
			t.Logf("private memory: %d MiB", used>>20)
			if used > requests*size/2 {
				t.Error("the server keeps the replies")
			}
		})
	}
}

func TestALoadThatPassesTheMemoryLimitFreesItsKey(t *testing.T) {
	h := newHost(t)
	contains(t, h.serve(testApp+"exhaust.php").get("/?method=load"), "Allowed memory size")
	ctx, cancel := context.WithTimeout(t.Context(), patience/2)
	defer cancel()
	_, err := larder.Remember(ctx, h.cache, fmt.Sprint("key:", h.counter("loads")), time.Hour, func(context.Context) (int, error) { return 1, nil })
	must(t, err)
}
