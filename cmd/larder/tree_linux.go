package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// executable returns the path of this program. Run by this path, it is not
// called "larder" in the process list, so "killall -9 larder" leaves a lock's
// holder alive to end the job.
func executable() (string, error) { return "/proc/self/exe", nil }

// endWithParent has the kernel kill the command if we are killed.
func endWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

// processTree is a command and its descendants. This process is a subreaper: an
// orphan becomes our child and not init's, so none can leave the tree, even by
// starting a session of its own.
type processTree struct {
	command int
	earlier []int // children that we had before the command, such as a shell's >(tee)
}

func startTree(cmd *exec.Cmd) (*processTree, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("cannot adopt the command's orphans: %w", err)
	}
	t := new(processTree)
	if hasChildren, _ := peekChildren(); hasChildren {
		t.earlier = childrenByParent()[os.Getpid()]
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	t.command = cmd.Process.Pid
	return t, nil
}

// signalAll signals every process, and reports whether there was any. One that
// has ended counts until it is reaped, so a process that forks and exits during
// the search cannot make the tree look empty.
func (t *processTree) signalAll(s syscall.Signal) bool {
	children := childrenByParent()
	pids := slices.DeleteFunc(children[os.Getpid()], func(pid int) bool { return slices.Contains(t.earlier, pid) })
	for i := 0; i < len(pids); i++ {
		_ = syscall.Kill(pids[i], s) // one that is not ours to signal is waited for
		pids = append(pids, children[pids[i]]...)
	}
	return len(pids) > 0
}

// reap collects the orphans that have ended. The command is left to exec.Cmd.
func (t *processTree) reap() {
	if _, anyEnded := peekChildren(); !anyEnded {
		return
	}
	for _, pid := range childrenByParent()[os.Getpid()] {
		if pid != t.command {
			_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil) // leaves one that still runs
		}
	}
}

// peekChildren costs one system call, where childrenByParent reads all of /proc.
func peekChildren() (hasChildren, anyEnded bool) {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	return err == nil, info.Signo != 0
}

func childrenByParent() map[int][]int {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc") // the shm store and the supervisor need it too
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, err := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if err != nil {
			continue // it has ended
		}
		// The line reads "pid (name) state parent ...", and the name may hold anything.
		var state string
		var parent int
		if _, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent); err == nil {
			children[parent] = append(children[parent], pid)
		}
	}
	return children
}
