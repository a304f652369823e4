//go:build linux

package proof

import (
	"encoding/gob"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/larder/larder/store/shm"
)

// A worker is this test binary run again. It runs tasks on request, one at a
// time, until its input ends.

const workerVariable = "LARDER_PROOF_WORKER"

// own is a worker's cache.
var own cache

var handlers = map[string]func(*gob.Decoder, *gob.Encoder){}

// task names a function that workers can run.
type task[In, Out any] string

func define[In, Out any](name string, run func(In) Out) task[In, Out] {
	handlers[name] = func(requests *gob.Decoder, replies *gob.Encoder) {
		var in In
		check(requests.Decode(&in))
		go func() { check(replies.Encode(run(in))) }()
	}
	return task[In, Out](name)
}

func serve() {
	requests, replies := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	for name := ""; requests.Decode(&name) == nil; {
		handlers[name](requests, replies)
	}
}

func (k task[In, Out]) start(w *worker, in In) {
	check(w.requests.Encode(string(k)))
	check(w.requests.Encode(in))
}

// await returns an error if the worker dies first.
func (task[In, Out]) await(w *worker) (out Out, err error) {
	check(w.output.SetReadDeadline(time.Now().Add(2 * hang)))
	err = w.replies.Decode(&out)
	return out, err
}

func (k task[In, Out]) call(w *worker, in In) Out {
	k.start(w, in)
	return must(k.await(w))
}

// each runs the task in all the workers at once.
func (k task[In, Out]) each(workers []*worker, in In) []Out {
	outs := make([]Out, len(workers))
	together(len(workers), func(i int) { outs[i] = k.call(workers[i], in) })
	return outs
}

// tryOpen returns the text of the error, if any.
var tryOpen = define("open", func(o shm.Options) string {
	s, err := shm.Open(tableName, o)
	if err != nil {
		return err.Error()
	}
	own = over(s)
	return ""
})

type worker struct {
	cmd      *exec.Cmd
	output   *os.File
	requests *gob.Encoder
	replies  *gob.Decoder
}

// launch starts a worker. An isolated one has its own user, PID and mount
// namespaces; where the host forbids that, the test is skipped.
func launch(t *testing.T, isolated bool) *worker {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env, cmd.Stderr = append(os.Environ(), workerVariable+"=1", "GORACE=halt_on_error=1 atexit_sleep_ms=0"), os.Stderr
	if isolated {
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
	}
	input, output := must(cmd.StdinPipe()), must(cmd.StdoutPipe()).(*os.File)
	err := cmd.Start()
	if err != nil && isolated {
		t.Skipf("this host does not permit new namespaces: %v", err)
	}
	check(err)
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return &worker{cmd, output, gob.NewEncoder(input), gob.NewDecoder(output)}
}

// spawn starts n workers, which race to open the table.
func spawn(t *testing.T, n int, o shm.Options) []*worker {
	workers := make([]*worker, n)
	for i := range workers {
		workers[i] = launch(t, false)
	}
	for _, failure := range tryOpen.each(workers, o) {
		equal(t, "Open's error", failure, "")
	}
	return workers
}

// kill fails the test if the worker had ended in any other way.
func (w *worker) kill(t *testing.T) {
	t.Helper()
	check(w.cmd.Process.Kill())
	_ = w.cmd.Wait()
	equal(t, "the worker's end", w.cmd.ProcessState.String(), "signal: killed")
}

// whileStopped runs f between a SIGSTOP, once that has taken hold, and a SIGCONT.
func (w *worker) whileStopped(f func()) {
	check(w.cmd.Process.Signal(unix.SIGSTOP))
	check(unix.Waitid(unix.P_PID, w.cmd.Process.Pid, new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil))
	f()
	check(w.cmd.Process.Signal(unix.SIGCONT))
}
