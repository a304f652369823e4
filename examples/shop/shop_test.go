//go:build linux || darwin

package main

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/larder/larder/internal/testredis"
)

const envAsShop = "SHOP_TEST_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(envAsShop) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// start runs a shop until the test ends, and returns its URL.
func start(t *testing.T, args ...string) string {
	t.Helper()
	shop := exec.Command(os.Args[0], append(args, "--addr", "127.0.0.1:0", "--orders", "30")...)
	shop.Env, shop.Stderr = append(os.Environ(), envAsShop+"=1"), t.Output()
	stdout, err := shop.StdoutPipe()
	if err == nil {
		err = shop.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = shop.Process.Signal(os.Interrupt)
		// Wait also waits for every worker to close standard error.
		if err := shop.Wait(); err != nil {
			t.Errorf("the shop ended with %v", err)
		}
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(strings.TrimPrefix(line, "listening on "))
}

// Each request makes a new connection, which any worker may accept.
var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 30 * time.Second}

func fetch(t *testing.T, url string, status int) []byte {
	t.Helper()
	response, err := client.Get(url)
	if err != nil {
		t.Error(err)
		return nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		t.Errorf("%s: status %d, error %v, body %s", url, response.StatusCode, err, body)
	}
	return body
}

func get[T any](t *testing.T, url string) (body T) {
	t.Helper()
	if err := json.Unmarshal(fetch(t, url, http.StatusOK), &body); err != nil {
		t.Error(err)
	}
	return body
}

func TestWorkersShareOneCacheAndAreReplaced(t *testing.T) {
	t.Parallel()
	url := start(t)
	first := get[Conversion](t, url+"/convert?from=USD&to=EUR&amount=10")
	if first.Result < 9 || first.Result > 9.4 {
		t.Fatalf("got %+v", first)
	}
	var group sync.WaitGroup
	for range 40 {
		group.Go(func() {
			if got := get[TenantPlan](t, url+"/tenants/1/plan"); got.Plan.Name != "team" || *got.OriginCalls != 2 {
				t.Errorf("got %+v after %d origin calls", got.Plan, *got.OriginCalls)
			}
		})
	}
	group.Wait()

	if err := syscall.Kill(first.PID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(20 * time.Second); syscall.Kill(first.PID, 0) == nil ||
		!strings.Contains(string(fetch(t, url+"/metrics", http.StatusOK)), "larder_processes 4"); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the worker was not replaced")
		}
	}
	if got := get[TenantPlan](t, url+"/tenants/1/plan"); *got.OriginCalls > 3 {
		t.Errorf("the cache went cold: %d origin calls", *got.OriginCalls)
	}
	for _, query := range []string{"from=USD&to=XXX&amount=1", "from=USD&to=EUR&amount=NaN", "from=USD&to=EUR"} {
		fetch(t, url+"/convert?"+query, http.StatusUnprocessableEntity)
	}
}

func TestShopsOnTwoHostsShareRedis(t *testing.T) {
	t.Parallel()
	redisURL := "redis://" + testredis.Start(t).Addr
	var rates []float64
	for _, url := range []string{start(t, "--redis", redisURL), start(t, "--redis", redisURL)} {
		rates = append(rates, get[Conversion](t, url+"/convert?from=USD&to=EUR&amount=10").Rate)
	}
	if rates[0] != rates[1] {
		t.Errorf("each shop fetched its own rates: %v", rates)
	}
}

// head returns the status and headers of a GET.
func head(t *testing.T, url string) (int, http.Header) {
	t.Helper()
	response, err := client.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, response.Header
}

func TestXCacheSaysWhereAnAnswerCameFrom(t *testing.T) {
	t.Parallel()
	url := start(t)
	for _, want := range []string{"loaded", "hit", "hit"} {
		if _, header := head(t, url+"/tenants/1/plan"); header.Get("X-Cache") != want {
			t.Errorf("X-Cache is %q, want %q", header.Get("X-Cache"), want)
		}
	}
	if _, header := head(t, url+"/tenants/1/orders"); header.Get("X-Cache") != "" {
		t.Errorf("orders are not cached, but X-Cache is %q", header.Get("X-Cache"))
	}
}

func TestATenantHasOneLimitAcrossWorkersAndEndpoints(t *testing.T) {
	t.Parallel()
	const limit = 2
	url := start(t, "--limit", strconv.Itoa(limit))
	began, allowed := time.Now(), 0
	for range 10 {
		for _, path := range []string{"/tenants/1/plan", "/tenants/01/plan", "/tenants/1/orders"} {
			status, header := head(t, url+path)
			wait, _ := strconv.Atoi(header.Get("Retry-After"))
			if status == http.StatusOK {
				allowed++
			} else if status != http.StatusTooManyRequests || wait < 1 {
				t.Fatalf("%s: status %d with headers %v", path, status, header)
			}
		}
	}
	if refilled := int(limit * time.Since(began) / limitWindow); allowed < limit || allowed > limit+refilled {
		t.Errorf("%d requests were allowed", allowed)
	}
	fetch(t, url+"/tenants/2/plan", http.StatusOK)
}
