package frankenphp_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/larder/larder"
	"github.com/larder/larder/store/shm"
)

const (
	testApp  = "../laravel/tests/app/"
	patience = time.Minute
)

// larderPHP is the path of cmd/larder-php.
var larderPHP string

func TestMain(m *testing.M) {
	build := exec.Command("./build-server")
	build.Stderr = os.Stderr
	path, err := build.Output()
	if err != nil {
		log.Fatal(err)
	}
	larderPHP = strings.TrimSpace(string(path))
	m.Run()
}

// host is a table, and the PHP processes that share it. The test has the table
// open too, to watch and steer them.
type host struct {
	t     *testing.T
	dir   string
	env   []string
	table *shm.Store
	cache *larder.Cache
}

func newHost(t *testing.T, env ...string) *host {
	h := &host{t: t, dir: t.TempDir(), env: env}
	h.env = append(h.env, "LARDER_DIR="+h.dir, "LARDER_NAME=shop", "LARDER_SIZE=32MiB")
	var err error
	h.table, err = shm.Open("shop", shm.Options{Dir: h.dir})
	must(t, err)
	h.cache, err = larder.New(h.table, larder.Options{LockWait: patience})
	must(t, err)
	t.Cleanup(func() { must(t, h.cache.Close()) })
	return h
}

func (h *host) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	// The last value counts, so a Redis in the user's environment is never touched.
	cmd.Env = append(append(os.Environ(), "LARDER_REDIS="), h.env...)
	return cmd
}

// run runs a program to its end, and returns all that it printed.
func (h *host) run(program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(h.t.Context(), 3*patience)
	defer cancel()
	output, err := h.command(ctx, program, args...).CombinedOutput()
	return string(output), err
}

// process is a running larder-php, which is killed when the test ends.
type process struct {
	*os.Process
	stdout *bufio.Reader
	kill   func() // sends SIGKILL, and waits for the end
}

func (h *host) start(args ...string) process {
	cmd := h.command(context.Background(), larderPHP, args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	must(h.t, err)
	must(h.t, cmd.Start())
	kill := sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // It may have ended by itself.
		_ = cmd.Wait()
	})
	h.t.Cleanup(func() {
		kill()
		if h.t.Failed() {
			h.t.Logf("%v: %.4000s", args, &stderr)
		}
	})
	return process{cmd.Process, bufio.NewReader(stdout), kill}
}

func (h *host) artisan(args ...string) process {
	return h.start(append([]string{"php-cli", testApp + "artisan.php"}, args...)...)
}

// server is a FrankenPHP with four threads.
type server struct {
	process
	t   *testing.T
	url string
}

func (h *host) worker() server { return h.serve("-worker", testApp+"worker.php") }

func (h *host) serve(args ...string) server {
	p := h.start(append([]string{"php-server", "-listen", "127.0.0.1:0"}, args...)...)
	line, err := p.stdout.ReadString('\n')
	must(h.t, err)
	return server{p, h.t, strings.TrimSpace(strings.TrimPrefix(line, "listening on "))}
}

var client = &http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: 8}}

// do returns the body, after the status unless that is 200, or an error's text.
func (s server) do(method, path string) string {
	request, err := http.NewRequest(method, s.url+path, nil)
	if err != nil {
		return err.Error()
	}
	response, err := client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err.Error()
	case response.StatusCode != http.StatusOK:
		return fmt.Sprintf("%d %s", response.StatusCode, body)
	}
	return string(body)
}

func (s server) get(path string) string { return s.do(http.MethodGet, path) }

func (s server) expect(path, want string) {
	s.t.Helper()
	equal(s.t, path, s.get(path), want)
}

// later starts a request, and returns a function that waits for its answer.
func (s server) later(path string) func() string {
	answer := make(chan string, 1)
	go func() { answer <- s.get(path) }()
	return func() string { return <-answer }
}

func (h *host) counter(key string) int64 {
	h.t.Helper()
	n, _, err := larder.Get[int64](h.t.Context(), h.cache, key)
	must(h.t, err)
	return n
}

func (h *host) awaitCount(key string, n int64) {
	h.t.Helper()
	eventually(h.t, fmt.Sprintf("%s reaches %d", key, n), func() bool { return h.counter(key) >= n })
}

func (h *host) set(key string, value any) {
	h.t.Helper()
	must(h.t, larder.Set(h.t.Context(), h.cache, key, value, larder.Forever))
}

// open and shut work the gates of Work.php.
func (h *host) open(gate string) { h.set(gate+":open", "yes") }
func (h *host) shut(gate string) { must(h.t, h.cache.Delete(h.t.Context(), gate+":open")) }

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}
