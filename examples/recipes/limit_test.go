package recipes_test

import (
	"fmt"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"

	"github.com/larder/larder"
)

func rateLimit(cache *larder.Cache, perMinute int, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		address, _, _ := net.SplitHostPort(r.RemoteAddr)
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
