package local

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/larder/larder"
	"github.com/larder/larder/bench/internal/measure"
	"github.com/larder/larder/store/shm"
)

const envChild = "LARDER_BENCH_CHILD"

// child is another process of this program, which answers a line with a line.
type child struct {
	*exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

func startChild(role, table string) *child {
	c := &child{Cmd: exec.Command(measure.Must(os.Executable()))}
	c.Env, c.Stderr = append(os.Environ(), envChild+"="+role+" "+table), os.Stderr
	c.in, c.out = measure.Must(c.StdinPipe()), bufio.NewReader(measure.Must(c.StdoutPipe()))
	measure.Check(c.Start())
	c.hear()
	return c
}

func startChildren(n int, role, table string) (children []*child, finish func()) {
	for range n {
		children = append(children, startChild(role, table))
	}
	return children, func() {
		for _, c := range children {
			c.finish()
		}
	}
}

func (c *child) tell(words ...any) { measure.Must(fmt.Fprintln(c.in, words...)) }

func (c *child) hear() string { return strings.TrimSpace(measure.Must(c.out.ReadString('\n'))) }

// finish returns the child's last words.
func (c *child) finish() string {
	_ = c.in.Close()
	rest, _ := io.ReadAll(c.out)
	_ = c.Wait()
	return strings.TrimSpace(string(rest))
}

// RunChild plays this process's role, and reports whether it has one.
func RunChild() bool {
	role, table, isChild := strings.Cut(os.Getenv(envChild), " ")
	if !isChild {
		return false
	}
	c := openTable(table, shm.Options{})
	defer c.Close()
	fmt.Println("ready")
	map[string]func(*larder.Cache){"idle": idleChild, "loop": loopChild, "cold": coldChild, "wait": waitChild}[role](c)
	return true
}
