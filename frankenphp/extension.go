// Package frankenphp is a PHP extension that gives Laravel a Larder cache. A
// blank import adds it to a FrankenPHP build:
//
//	import _ "github.com/larder/larder/frankenphp"
//
// PHP programs use it through the Composer package in the repository's laravel
// directory. The manual is docs/laravel.md.
package frankenphp

// #cgo linux CFLAGS: -D_GNU_SOURCE
// #cgo CFLAGS: -Wall
// #cgo LDFLAGS: -lphp
// #include "extension.h"
import "C"

import (
	"log/slog"
	"runtime/cgo"
	"strings"
	"sync"

	"github.com/dunglas/frankenphp"

	"github.com/larder/larder/frankenphp/internal/backend"
)

func init() { frankenphp.RegisterExtension(C.larder_module()) }

// caches holds the open caches by their configuration. They stay open until PHP
// shuts down, since a table lasts only while some process has it open.
var caches = struct {
	sync.Mutex
	handles map[string]cgo.Handle
}{handles: map[string]cgo.Handle{}}

func open(config string) (cgo.Handle, error) {
	caches.Lock()
	defer caches.Unlock()
	if handle, found := caches.handles[config]; found {
		return handle, nil
	}
	c, err := backend.Open(config)
	if err != nil {
		return 0, err
	}
	handle := cgo.NewHandle(c)
	caches.handles[strings.Clone(config)] = handle
	return handle, nil
}

func closeAll() {
	caches.Lock()
	defer caches.Unlock()
	for _, handle := range caches.handles {
		if err := cacheOf(uintptr(handle)).Close(); err != nil {
			slog.Error("larder", "error", err)
		}
		handle.Delete()
	}
	clear(caches.handles)
}

func cacheOf(handle uintptr) *backend.Cache { return cgo.Handle(handle).Value().(*backend.Cache) }

// loadOf returns nil for the handle 0.
func loadOf(handle uintptr) *backend.Load {
	if handle == 0 {
		return nil
	}
	return cgo.Handle(handle).Value().(*backend.Load)
}
