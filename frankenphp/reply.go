package frankenphp

// #include "extension.h"
import "C"

import (
	"runtime/cgo"
	"unsafe"

	"github.com/larder/larder/frankenphp/internal/backend"
)

// argument returns a value whose text is still in PHP's memory.
func argument(v *C.larder_value) backend.Value {
	text := unsafe.String((*byte)(unsafe.Pointer(v.text)), v.length)
	return backend.Value{Kind: backend.Kind(v.kind), Number: int64(v.number), Text: text}
}

// put copies v to C's memory, and its text to the reply's room if it fits.
func put(r *C.larder_reply, to *C.larder_value, v backend.Value) {
	*to = C.larder_value{kind: C.larder_kind(v.Kind), number: C.int64_t(v.Number), length: C.size_t(len(v.Text))}
	// The room keeps a byte to spare, so that its pointer never passes its end.
	if to.length >= r.room_size {
		to.overflow = C.uintptr_t(cgo.NewHandle(v.Text))
		return
	}
	copyText(r.room, v.Text)
	to.text = r.room
	r.room = (*C.char)(unsafe.Add(unsafe.Pointer(r.room), to.length))
	r.room_size -= to.length
}

func copyText(to *C.char, text string) {
	copy(unsafe.Slice((*byte)(unsafe.Pointer(to)), len(text)), text)
}

func replyValue(r *C.larder_reply, v backend.Value, err error) {
	if err != nil {
		r.failed = true
		v = backend.Value{Kind: backend.String, Text: err.Error()}
	}
	put(r, &r.value, v)
}

func replyNull(r *C.larder_reply, err error) { replyValue(r, backend.Value{}, err) }

func replyInteger(r *C.larder_reply, n int64, err error) {
	replyValue(r, backend.Value{Kind: backend.Integer, Number: n}, err)
}

func replyBool(r *C.larder_reply, b bool, err error) {
	v := backend.Value{Kind: backend.False}
	if b {
		v.Kind = backend.True
	}
	replyValue(r, v, err)
}

// replyLoad gives PHP a handle, which larderAbandon deletes, or null for no load.
func replyLoad(r *C.larder_reply, l *backend.Load) {
	if l != nil {
		replyInteger(r, int64(cgo.NewHandle(l)), nil)
	}
}
