package testdb

import (
	"os"
	"os/exec"
	"syscall"
)

const nobody = 65534

// unprivileged gives dir to an ordinary user, if this process is root, and
// returns the attributes that run a command as that user.
func unprivileged(dir string) (*syscall.SysProcAttr, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}, os.Chown(dir, nobody, nobody)
}

// endWithParent stops the server even when a test panics or is killed.
func endWithParent(cmd *exec.Cmd, signal syscall.Signal) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Pdeathsig = signal
}
