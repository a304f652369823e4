package frankenphp

// The functions that extension.c calls. Most stand for a method of larder.stub.php.

// #include "extension.h"
import "C"

import (
	"runtime/cgo"

	"github.com/larder/larder/frankenphp/internal/backend"
)

//export larderOpen
func larderOpen(r *C.larder_reply, config string) {
	handle, err := open(config)
	replyInteger(r, int64(handle), err)
}

//export larderCloseAll
func larderCloseAll() { closeAll() }

//export larderCopyText
func larderCopyText(overflow uintptr, to *C.char) {
	copyText(to, cgo.Handle(overflow).Value().(string))
	larderDropText(overflow)
}

//export larderDropText
func larderDropText(overflow uintptr) { cgo.Handle(overflow).Delete() }

//export larderGet
func larderGet(r *C.larder_reply, cache uintptr, key string, known uint64) {
	v, err := cacheOf(cache).Get(key, known)
	replyValue(r, v, err)
}

//export larderLookup
func larderLookup(r *C.larder_reply, cache uintptr, key string, known uint64, fresh float64, due *uint64) {
	v, version := cacheOf(cache).Lookup(key, known, backend.Seconds(fresh))
	*due = version
	replyValue(r, v, nil)
}

//export larderGetMany
func larderGetMany(r *C.larder_reply, cache uintptr, keys []string, found []C.larder_value) {
	values, err := cacheOf(cache).GetMany(keys)
	if err != nil {
		replyNull(r, err)
		return
	}
	for i, v := range values {
		put(r, &found[i], v)
	}
}

//export larderTake
func larderTake(r *C.larder_reply, cache uintptr, key string) {
	v, err := cacheOf(cache).Take(key)
	replyValue(r, v, err)
}

//export larderPut
func larderPut(r *C.larder_reply, cache uintptr, key string, v *C.larder_value, ttl float64, tags []string) {
	replyNull(r, cacheOf(cache).Put(key, argument(v), backend.Seconds(ttl), tags))
}

//export larderPutMany
func larderPutMany(r *C.larder_reply, cache uintptr, keys []string, given []C.larder_value, ttl float64, tags []string) {
	values := make([]backend.Value, len(given))
	for i := range given {
		values[i] = argument(&given[i])
	}
	replyNull(r, cacheOf(cache).PutMany(keys, values, backend.Seconds(ttl), tags))
}

//export larderAdd
func larderAdd(r *C.larder_reply, cache uintptr, key string, v *C.larder_value, ttl float64, tags []string, pinned bool) {
	added, err := cacheOf(cache).Add(key, argument(v), backend.Seconds(ttl), tags, pinned)
	replyBool(r, added, err)
}

//export larderIncrement
func larderIncrement(r *C.larder_reply, cache uintptr, key string, by int64, tags []string) {
	sum, err := cacheOf(cache).Increment(key, by, tags)
	replyInteger(r, sum, err)
}

//export larderTouch
func larderTouch(r *C.larder_reply, cache uintptr, key string, ttl float64) {
	found, err := cacheOf(cache).Touch(key, backend.Seconds(ttl))
	replyBool(r, found, err)
}

//export larderDelete
func larderDelete(r *C.larder_reply, cache uintptr, key string) {
	replyNull(r, cacheOf(cache).Delete(key))
}

//export larderInvalidate
func larderInvalidate(r *C.larder_reply, cache uintptr, tags []string) {
	replyNull(r, cacheOf(cache).Invalidate(tags))
}

//export larderFlush
func larderFlush(r *C.larder_reply, cache uintptr) { replyNull(r, cacheOf(cache).Flush()) }

//export larderLock
func larderLock(r *C.larder_reply, cache uintptr, name, owner string, ttl, wait float64) {
	acquired, err := cacheOf(cache).Lock(name, owner, backend.Seconds(ttl), backend.Seconds(wait))
	replyBool(r, acquired, err)
}

//export larderLockOwner
func larderLockOwner(r *C.larder_reply, cache uintptr, name string) {
	owner, err := cacheOf(cache).LockOwner(name)
	replyValue(r, owner, err)
}

//export larderExtendLock
func larderExtendLock(r *C.larder_reply, cache uintptr, name, owner string, ttl float64) {
	held, err := cacheOf(cache).ExtendLock(name, owner, backend.Seconds(ttl))
	replyBool(r, held, err)
}

//export larderUnlock
func larderUnlock(r *C.larder_reply, cache uintptr, name, owner string, force bool) {
	holder := &owner
	if force {
		holder = nil
	}
	held, err := cacheOf(cache).Unlock(name, holder)
	replyBool(r, held, err)
}

//export larderLoad
func larderLoad(r *C.larder_reply, cache uintptr, key string, tags []string, parent uintptr, due uint64, stale float64) {
	replyLoad(r, cacheOf(cache).Load(key, tags, loadOf(parent), due, backend.Seconds(stale)))
}

//export larderInterval
func larderInterval(r *C.larder_reply, cache uintptr, key string, tags []string, parent uintptr, every float64, missing bool) {
	replyLoad(r, cacheOf(cache).Interval(key, tags, loadOf(parent), backend.Seconds(every), missing))
}

//export larderAwait
func larderAwait(r *C.larder_reply, load uintptr) {
	v, err := loadOf(load).Await()
	replyValue(r, v, err)
}

//export larderCommit
func larderCommit(r *C.larder_reply, load uintptr, v *C.larder_value, ttl float64) {
	replyNull(r, loadOf(load).Commit(argument(v), backend.Seconds(ttl)))
}

//export larderFail
func larderFail(_ *C.larder_reply, load uintptr, reason string) { loadOf(load).Fail(reason) }

//export larderAbandon
func larderAbandon(load uintptr) {
	loadOf(load).Abandon()
	cgo.Handle(load).Delete()
}
