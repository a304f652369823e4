package testredis

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
)

// Links picks some of a proxy's connections.
type Links uint8

// The kinds of connection. One is a subscription once it has sent SUBSCRIBE.
const (
	Commands Links = 1 << iota
	Subscriptions
	All = Commands | Subscriptions
)

// Proxy stands between clients and a server, and breaks the links on request.
type Proxy struct {
	// Addr is the host and port to connect to.
	Addr string

	mu      sync.Mutex
	changed sync.Cond
	links   map[*link]bool
	stalled Links
	cut     Links
	held    int    // replies that a stall is holding
	lose    *fault // the next reply to lose
}

type link struct {
	client, server net.Conn
	kind           Links
	fault          atomic.Pointer[fault] // set if its next reply is to be lost
}

type fault struct {
	request   []byte
	meanwhile func()
}

// Proxy runs a proxy to the server until the test ends.
func (s *Server) Proxy(tb testing.TB) *Proxy {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(tb, err)
	p := &Proxy{Addr: listener.Addr().String(), links: map[*link]bool{}}
	p.changed.L = &p.mu
	var running sync.WaitGroup
	running.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			running.Go(func() { p.serve(client, s.Addr) })
		}
	})
	tb.Cleanup(func() {
		listener.Close()
		p.Cut(All)
		running.Wait()
	})
	return p
}

// Client returns a client with the default options, until the test ends.
func (p *Proxy) Client(tb testing.TB) *redis.Client {
	return closing(tb, redis.NewClient(&redis.Options{Addr: p.Addr}))
}

// Stall holds back what the server sends on some links, until Mend. Requests
// still reach the server.
func (p *Proxy) Stall(links Links) { p.change(func() { p.stalled = links }) }

// Cut closes some links, and new ones of their kind, until Mend.
func (p *Proxy) Cut(links Links) { p.change(func() { p.cut = links }) }

// Mend ends a Stall or a Cut.
func (p *Proxy) Mend() { p.change(func() { p.stalled, p.cut = 0, 0 }) }

// AwaitHeld returns once a stall is holding something back.
func (p *Proxy) AwaitHeld(tb testing.TB) {
	tb.Helper()
	Eventually(tb, "a reply is held", func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.held > 0
	})
}

// LoseReply lets the server answer the next request that contains text, then
// calls meanwhile, and closes the link instead of passing the answer on.
func (p *Proxy) LoseReply(text string, meanwhile func()) {
	p.change(func() { p.lose = &fault{[]byte(text), meanwhile} })
}

func (p *Proxy) change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
	for l := range p.links {
		if l.kind&p.cut != 0 {
			l.close()
		}
	}
	p.changed.Broadcast()
}

func (l *link) close() {
	l.client.Close()
	l.server.Close()
}

func (p *Proxy) serve(client net.Conn, addr string) {
	server, err := net.Dial("tcp", addr)
	if err != nil {
		client.Close()
		return
	}
	l := &link{client: client, server: server, kind: Commands}
	p.change(func() { p.links[l] = true })
	defer p.change(func() { delete(p.links, l) })
	var directions sync.WaitGroup
	directions.Go(func() { l.pump(server, client, p.admitRequest) })
	directions.Go(func() { l.pump(client, server, p.admitReply) })
	directions.Wait()
}

func (l *link) pump(to, from net.Conn, admit func(*link, []byte) bool) {
	defer l.close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if err != nil || !admit(l, buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (p *Proxy) admitRequest(l *link, request []byte) bool {
	p.change(func() {
		if bytes.Contains(request, []byte("\r\nsubscribe\r\n")) {
			l.kind = Subscriptions
		}
		if p.lose != nil && bytes.Contains(request, p.lose.request) {
			l.fault.Store(p.lose)
			p.lose = nil
		}
	})
	return true
}

func (p *Proxy) admitReply(l *link, _ []byte) bool {
	if f := l.fault.Load(); f != nil {
		f.meanwhile()
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for l.kind&p.stalled&^p.cut != 0 {
		p.held++
		p.changed.Wait()
		p.held--
	}
	return true
}
