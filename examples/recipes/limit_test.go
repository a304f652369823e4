package recipes_test

import (
	"fmt"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/larder/larder"
)

func rateLimit(cache *larder.Cache, perMinute int, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		address, _, err := net.SplitHostPort(r.RemoteAddr)
		if err != nil {
			address = r.RemoteAddr // a proxy's middleware may leave no port
		}
		quota, err := cache.Allow(r.Context(), address, perMinute, time.Minute)
		switch {
		case err != nil:
			http.Error(w, "try again later", http.StatusServiceUnavailable)
		case !quota.Allowed:
			w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(quota.RetryAfter.Seconds()))))
			http.Error(w, "too many requests", http.StatusTooManyRequests)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func Example_rateLimit() {
	cache := newCache()
	defer cache.Close()
	handler := rateLimit(cache, 2, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))

	for range 3 {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/login", nil))
		wait, _ := strconv.Atoi(reply.Header().Get("Retry-After"))
		fmt.Println(reply.Code, (time.Duration(wait) * time.Second).Round(10*time.Second))
	}
	// Output:
	// 200 0s
	// 200 0s
	// 429 30s
}

// Middleware that trusts a proxy's header commonly puts a bare address in RemoteAddr.
func TestTheRateLimitTakesAnAddressWithNoPort(t *testing.T) {
	cache := newCache()
	defer cache.Close()
	handler := rateLimit(cache, 1, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))

	for _, address := range []string{"192.0.2.1", "192.0.2.2", "2001:db8::1"} {
		for _, want := range []int{http.StatusOK, http.StatusTooManyRequests} {
			reply, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/login", nil)
			request.RemoteAddr = address
			handler.ServeHTTP(reply, request)
			if reply.Code != want {
				t.Errorf("%s got %d, want %d", address, reply.Code, want)
			}
		}
	}
}
