// Package values tests what the cache does with real types, through its public
// API on every store: generated models, libraries' types, and what the first
// release stored.
//
// The packages shoppb and ent are generated, by protoc with protoc-gen-go and by
// entgo.io/ent/cmd/ent. Of ent's output, enttest, hook and runtime are not kept.
package values
