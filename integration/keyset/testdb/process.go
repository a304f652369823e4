package testdb

import (
	"bytes"
	"database/sql"
	"fmt"
	"os/exec"
	"syscall"
	"time"
)

const startTimeout = time.Minute

// launch runs setup, starts serve and waits until it accepts connections.
func (s *Server) launch(setup, serve *exec.Cmd, stopSignal syscall.Signal, adminDatabase string) error {
	setup.Dir, serve.Dir = s.dir, s.dir
	output, err := setup.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", setup.Path, err, output)
	}
	if s.admin, err = sql.Open(s.Driver, s.dsn(s.dir, adminDatabase)); err != nil {
		return err
	}

	var log bytes.Buffer // read only after exited
	serve.Stdout, serve.Stderr = &log, &log
	endWithParent(serve, stopSignal)
	if err := serve.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		_ = serve.Wait() // a server only ends by a signal, or with its reason in log
		close(exited)
	}()
	s.stop = func() {
		_ = serve.Process.Signal(stopSignal) // fails if it has already ended
		<-exited
	}

	deadline := time.After(startTimeout)
	for s.admin.Ping() != nil {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-exited:
			return fmt.Errorf("%s ended:\n%s", serve.Path, &log)
		case <-deadline:
			s.stop()
			return fmt.Errorf("%s was not ready within %v:\n%s", serve.Path, startTimeout, &log)
		}
	}
	return nil
}
