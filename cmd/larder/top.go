package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/spf13/cobra"
)

const (
	refreshEvery = time.Second

	// scanIdleRatio keeps the search for locks and intervals, which visits the whole
	// store, busy for only one part in this many.
	scanIdleRatio = 20
)

func topCommand(t *target) *cobra.Command {
	return &cobra.Command{
		Use:     "top",
		Short:   "Watch a store live",
		Long:    "Watch a store's rates, memory, processes, intervals and locks. The arrow keys scroll, and q quits.",
		Example: "  larder top --store shm://shop",
		Args:    argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !isTerminal(os.Stdout) {
				return errors.New("top needs a terminal; in a script, use 'larder stats'")
			}
			first := takeSample(cmd.Context(), t)
			if first.err != nil {
				return first.err
			}
			_, err := tea.NewProgram(&top{ctx: cmd.Context(), target: t, latest: first}).Run()
			if errors.Is(err, tea.ErrInterrupted) {
				return nil
			}
			return err
		},
	}
}

// top is the live view. It opens the store anew for each look, so that it
// follows a table that is made again and holds no memory of one that is gone.
type top struct {
	ctx              context.Context
	target           *target
	previous, latest sample
	scan             scan
	height, scrolled int
}

type sample struct {
	at    time.Time
	store string
	usage *usage
	err   error
}

func takeSample(ctx context.Context, t *target) (s sample) {
	s.err = t.use(readOnly, func(c *connection) (err error) {
		s.usage, err = c.usage(ctx)
		s.store, s.at = c.name, time.Now()
		return err
	})
	return s
}

type scan struct {
	work work
	took time.Duration
	err  error
}

func (m *top) nextSample() tea.Cmd {
	return tea.Tick(refreshEvery, func(time.Time) tea.Msg { return takeSample(m.ctx, m.target) })
}

func (m *top) nextScan(after time.Duration) tea.Cmd {
	return tea.Tick(after, func(start time.Time) tea.Msg {
		var s scan
		s.err = m.target.use(readOnly, func(c *connection) (err error) {
			s.work, err = c.work(m.ctx)
			if err == nil {
				s.took = time.Since(start)
			}
			return err
		})
		return s
	})
}

func (m *top) Init() tea.Cmd { return tea.Batch(m.nextSample(), m.nextScan(0)) }

func (m *top) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case sample:
		m.previous, m.latest = m.latest, msg
		return m, m.nextSample()
	case scan:
		m.scan = msg
		return m, m.nextScan(max(refreshEvery, scanIdleRatio*msg.took))
	case tea.WindowSizeMsg:
		m.height = msg.Height
	case tea.KeyPressMsg:
		switch msg.String() {
		case "q", "esc", "ctrl+c":
			return m, tea.Quit
		case "down", "j":
			m.scrolled++
		case "up", "k":
			m.scrolled--
		}
	}
	return m, nil
}

func (m *top) View() tea.View {
	lines := strings.Split(m.text(), "\n")
	room := max(m.height-1, 1)
	m.scrolled = max(min(m.scrolled, len(lines)-room), 0)
	footer := "q quits"
	if len(lines) > room {
		lines, footer = lines[m.scrolled:m.scrolled+room], footer+", ↑ and ↓ scroll"
	}
	view := tea.NewView(strings.Join(append(lines, footer), "\n"))
	view.AltScreen = true
	return view
}

func (m *top) text() string {
	if m.latest.err != nil {
		return errorLines(m.latest.err)
	}
	rows := summary(m.latest.store, m.latest.usage)
	if m.latest.usage != nil {
		rows = slices.Insert(rows, 1, []string{"now", rates(m.previous, m.latest)})
	}
	if m.scan.err != nil {
		return rows.String() + "\n" + errorLines(m.scan.err)
	}
	return rows.String() + m.scan.work.String()
}

// errorLines gives the advice its own line, since the view cuts long ones.
func errorLines(err error) string { return strings.ReplaceAll(describe(err), "; ", "\n") + "\n" }

// rates is what happened between two samples of a table.
func rates(from, to sample) string {
	a, b := from.usage, to.usage
	// Counts fall when the table is made again.
	if a == nil || b.Hits < a.Hits || b.Misses < a.Misses || b.Writes < a.Writes || b.Evictions < a.Evictions {
		return "measuring"
	}
	perSecond := func(n uint64) string { return count(math.Round(float64(n) / to.at.Sub(from.at).Seconds())) }
	hits, misses, writes := b.Hits-a.Hits, b.Misses-a.Misses, b.Writes-a.Writes
	return fmt.Sprintf("%s ops/s, hit ratio %s, %s evictions/s",
		perSecond(hits+misses+writes), hitRatio(hits, misses), perSecond(b.Evictions-a.Evictions))
}
