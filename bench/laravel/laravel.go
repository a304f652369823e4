// Package laravel times the FrankenPHP extension beside Laravel's own stores.
package laravel

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/larder/larder/bench/internal/measure"
)

// row is an operation of worker.php, on 100 keys that hold one of its values.
type row struct {
	work             string
	operation, value string
	ours, peer       string // stores
	target           float64
}

var rows = []row{
	{"`get`, small array", "get", "small", "shm", "apc", 1.3},
	{"`remember` hit, small array", "remember", "small", "shm", "apc", 1.3},
	{"`get`, 160 rates", "get", "rates", "shm", "apc", 10},
	{"`put`, small array", "put", "small", "shm", "apc", 0.85},
	{"`get`, small array", "get", "small", "shm", "redis", 25},
	{"`get`, small array, tiered", "get", "small", "tiered", "redis", 25},
	{"`get`, small array, with a `CacheHit` listener", "heard", "small", "shm", "apc", 0},
	{"`get`, 100-byte string", "get", "text", "shm", "apc", 0},
	{"`get`, 50 kB string", "get", "page", "shm", "apc", 0},
	{"`get`, collection of 20 objects", "get", "objects", "shm", "apc", 0},
	{"`put`, 160 rates", "put", "rates", "shm", "apc", 0},
	{"`put`, 50 kB string", "put", "page", "shm", "apc", 0},
	{"`many`, 20 small arrays", "many", "small", "shm", "apc", 0},
	{"`tags()->get`, small array", "tagged", "small", "shm", "apc", 0},
	{"`increment`", "increment", "small", "shm", "apc", 0},
	{"`forget`, then `remember` miss", "load", "small", "shm", "apc", 0},
	{"`forget`, then `remember` miss", "load", "small", "shm", "redis", 0},
	{"`lock()->get`, with its release", "lock", "small", "shm", "redis", 0},
	{"`put`, small array, tiered", "put", "small", "tiered", "redis", 0},
}

// Stores times calls through Laravel's Repository, with its events on, in one
// FrankenPHP worker. Larder's repository skips an event that has no listener, so
// one row has a listener. The redis store is phpredis on a Unix socket.
func Stores() {
	w, stop, err := start()
	if err != nil {
		fmt.Printf("\nLaravel is skipped: %v\n", err)
		return
	}
	defer stop()

	measure.SpeedTable("Laravel on FrankenPHP, through its Repository")
	for _, r := range rows {
		t := measure.Compare(1, w.loop(r, r.ours), w.loop(r, r.peer))
		measure.SpeedRow("Laravel "+r.work, t[0], "the `"+r.peer+"` store", t[1], r.target)
	}

	measure.Table("Laravel: one `get` after 1 ms of idling (median)", "Value", "shm", "tiered", "`apc`", "`redis`")
	for _, value := range []string{"small", "rates"} {
		t := w.afterIdling(value, "shm", "tiered", "apc", "redis")
		measure.Row(map[string]string{"small": "small array", "rates": "160 rates"}[value], t[0], t[1], t[2], t[3])
	}
}

// worker is the URL of a running worker.php.
type worker string

// do returns how long count operations took, by PHP's clock.
func (w worker) do(operation, store, value string, count int, idle time.Duration) measure.Nanos {
	url := fmt.Sprintf("%s/?operation=%s&store=%s&value=%s&count=%d&idle=%d", w, operation, store, value, count, idle.Microseconds())
	response, err := http.Get(url)
	measure.Check(err)
	defer response.Body.Close()
	return measure.Nanos(measure.Must(strconv.Atoi(string(measure.Must(io.ReadAll(response.Body))))))
}

// loop fills a store, and returns the row's work on it. A turn is one request,
// whose own cost is under a hundredth of the turn's.
func (w worker) loop(r row, store string) measure.Loop {
	w.do("fill", store, r.value, 0, 0)
	return func(_, n int) { w.do(r.operation, store, r.value, n, 0) }
}

func (w worker) afterIdling(value string, stores ...string) []measure.Nanos {
	for _, store := range stores {
		w.do("fill", store, value, 0, 0)
	}
	samples := make([][]measure.Nanos, len(stores))
	for range 301 {
		for _, i := range rand.Perm(len(stores)) {
			samples[i] = append(samples[i], w.do("get", stores[i], value, 1, time.Millisecond))
		}
	}
	medians := make([]measure.Nanos, len(stores))
	for i := range samples {
		medians[i] = measure.Quantile(samples[i], 0.5)
	}
	return medians
}

// cannotBuild is the status of frankenphp/build-server on a system that cannot build PHP.
const cannotBuild = 77

func start() (w worker, stop func(), err error) {
	build := exec.Command("../frankenphp/build-server")
	build.Stderr = os.Stderr
	program, err := build.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == cannotBuild {
		return "", nil, errors.New("this system cannot build a thread-safe PHP")
	}
	measure.Check(err)

	dir := measure.Must(os.MkdirTemp("/dev/shm", "bench"))
	socket := filepath.Join(dir, "redis.sock")
	redis := exec.Command("redis-server", "--port", "0", "--unixsocket", socket, "--save", "", "--dir", dir)
	php := exec.Command(strings.TrimSpace(string(program)), "php-server", "-listen", "127.0.0.1:0", "-threads", "1", "-worker", "laravel/worker.php")
	php.Env = append(os.Environ(), "BENCH_REDIS="+socket, "LARDER_DIR="+dir)
	php.Stderr = os.Stderr
	stop = func() {
		for _, cmd := range []*exec.Cmd{php, redis} {
			if cmd.Process != nil {
				_ = cmd.Process.Kill()
				_ = cmd.Wait() // Its error is the kill.
			}
		}
		_ = os.RemoveAll(dir)
	}
	_, err = startUntil(redis, "ready to accept connections")
	var line string
	if err == nil {
		line, err = startUntil(php, "listening on ")
	}
	if err != nil {
		stop()
		panic(err)
	}
	return worker(strings.TrimPrefix(line, "listening on ")), stop, nil
}

// startUntil starts a server, and returns its first line that has the lower-case text.
func startUntil(cmd *exec.Cmd, text string) (string, error) {
	lines := bufio.NewScanner(measure.Must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil {
		return "", err
	}
	for lines.Scan() {
		if strings.Contains(strings.ToLower(lines.Text()), text) {
			return lines.Text(), nil
		}
	}
	return "", fmt.Errorf("%s ended before it was ready", cmd.Path)
}
