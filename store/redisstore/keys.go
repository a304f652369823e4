package redisstore

import (
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/larder/larder/store"
)

// keyspace is an app's name and a colon. It gives each store.Key a Redis key:
//
//	app:name                   an entry of the root scope
//	app:#space/part/part:name  any other
//
// Braces are escaped, so a cluster hashes the whole of such a key, and a key
// that holds it in braces has the same slot.
type keyspace string

const leaseOpening = "#lease:{"

var spaces = []string{
	store.Entries: "#entry", store.Locks: "#lock", store.Tags: "#tag",
	store.Intervals: "#interval", store.Variants: "#variant", store.Limits: "#limit",
}

var (
	nameEscaper = strings.NewReplacer("%", "%25", "#", "%23", "{", "%7B", "}", "%7D")
	partEscaper = strings.NewReplacer("/", "%2F", ":", "%3A")
	globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)
)

func (k keyspace) entry(key store.Key) string { return k.prefix(key) + nameEscaper.Replace(key.Name) }

// entries is entry for several keys, whose results share their memory.
func (k keyspace) entries(keys []store.Key) []string {
	names := make([]string, len(keys))
	var all strings.Builder
	var prefix string
	for i, key := range keys {
		if i == 0 || key.Space != keys[i-1].Space || key.Scope != keys[i-1].Scope {
			prefix = k.prefix(key)
		}
		if i == 0 {
			all.Grow(len(keys) * (len(prefix) + len(key.Name)))
		}
		start := all.Len()
		all.WriteString(prefix)
		all.WriteString(nameEscaper.Replace(key.Name))
		names[i] = all.String()[start:]
	}
	return names
}

func (k keyspace) prefix(key store.Key) string {
	if key.Space == store.Entries && key.Scope == "" {
		return string(k)
	}
	return k.path(key.Space, key.Scope) + ":"
}

func (k keyspace) path(space store.Space, scope store.Scope) string {
	path := string(k) + spaces[space]
	for _, part := range scope.Parts() {
		path += "/" + partEscaper.Replace(nameEscaper.Replace(part))
	}
	return path
}

// leases is lease for each operation's key. The results share their memory.
func (k keyspace) leases(operations []*operation) []string {
	names := make([]string, len(operations))
	var all strings.Builder
	all.Grow(len(operations) * (len(k) + len(leaseOpening) + len(operations[0].key) + 4))
	for i, op := range operations {
		start := all.Len()
		for _, part := range [...]string{string(k), leaseOpening, op.key, "}"} {
			all.WriteString(part)
		}
		names[i] = all.String()[start:]
	}
	return names
}

func (k keyspace) leasePrefix() string       { return string(k) + leaseOpening }
func (k keyspace) lease(entry string) string { return string(k) + leaseOpening + entry + "}" }

func (k keyspace) newReceipt(entry string) string {
	id := strconv.AppendUint(make([]byte, 0, 16), rand.Uint64(), 32)
	return string(k) + "#receipt:{" + entry + "}" + string(id)
}

func (k keyspace) upload(entry, id string) string {
	return string(k) + "#upload:{" + entry + "}" + id
}

func (k keyspace) channel() string { return string(k) + "#changes" }

func (k keyspace) batchChannel() string { return k.channel() + ":many" }

func (k keyspace) isTag(entry string) bool {
	return strings.HasPrefix(entry[len(k):], spaces[store.Tags])
}

// patternOfApp matches every key of the app.
func (k keyspace) patternOfApp() string { return string(k) + "*" }

// patternOfAllSpaces matches the entries, in any space, of a scope and of those
// nested in it. Like pattern, it may match more.
func (k keyspace) patternOfAllSpaces(scope store.Scope) string {
	if scope == "" {
		return k.patternOfApp()
	}
	return strings.Replace(k.pattern(store.Entries, scope), spaces[store.Entries], "#*", 1)
}

// pattern matches the entries of a scope and of those nested in it. For the
// root scope's it matches every key of the app.
func (k keyspace) pattern(space store.Space, scope store.Scope) string {
	if space == store.Entries && scope == "" {
		return k.patternOfApp()
	}
	return globEscaper.Replace(k.path(space, scope)) + "[/:]*"
}

// parse undoes entry. It reports false for what entry cannot have returned.
func (k keyspace) parse(entry string) (key store.Key, ok bool) {
	name := strings.TrimPrefix(entry, string(k))
	if strings.HasPrefix(name, "#") {
		var path string
		path, name, _ = strings.Cut(name, ":")
		parts := strings.Split(path, "/")
		key.Space = store.Space(max(slices.Index(spaces, parts[0]), 0))
		for _, part := range parts[1:] {
			part, _ = url.PathUnescape(part)
			key.Scope = key.Scope.Child(part)
		}
	}
	key.Name, _ = url.PathUnescape(name)
	if key.Space == store.Entries || key.Space == store.Locks {
		if key.Name == "" || len(key.Name) > store.MaxKey {
			return key, false
		}
	}
	return key, k.entry(key) == entry
}

// parseLease undoes lease and entry.
func (k keyspace) parseLease(lease string) (store.Key, bool) {
	entry, ok := strings.CutSuffix(strings.TrimPrefix(lease, k.leasePrefix()), "}")
	key, valid := k.parse(entry)
	return key, ok && valid
}
