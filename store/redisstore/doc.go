// Package redisstore is a store that every host of a fleet shares through Redis
// or Valkey: standalone, behind Sentinel, or a cluster. It needs Redis 6.2 or
// later. docs/redis.md is its manual.
//
// # How it works
//
// A call finds the master that has its key (router.go). Each master is a server
// with a breaker of its own, and a stretch of time in which it answers is an
// epoch (server.go). Concurrent calls gather into batches (queue.go). A batch of
// reads is one MGET (read.go), and a batch of writes is one run of script.lua
// (run.go, send.go). A watchdog ends the epoch when the server falls silent
// (watchdog.go), and calls then fail at once until the next one begins.
//
// # The order of writes
//
// These rules keep one process's writes in order, and its invalidations from
// being lost. Each prevents the sequence that follows it.
//
//   - A server has one batch of writes under way at a time. Otherwise: Set(old)
//     is sent on one connection, its caller leaves, Set(new) overtakes it on
//     another, and old is stored last.
//   - A batch that changes anything leaves its answer in a receipt. Otherwise: the
//     reply is lost, the batch is sent again, and an increment counts twice.
//   - A batch has a deadline on the server's clock, and one that went unanswered
//     is cancelled before anything else is sent. Otherwise: Set(old) lies in a
//     frozen server's buffer, its caller gets an error and calls Set(new), and
//     the server reads old last.
//   - An invalidation that fails goes into the backlog (backlog.go), and an epoch
//     serves nobody until it has replayed that. Otherwise: Delete fails during a
//     pause, and the old value is then served for its whole ttl.
//   - One that succeeds goes into the journal (journal.go), which is repeated on a
//     server that has restarted or taken over. Otherwise: Delete succeeds, the
//     master dies before its replica hears of it, and the old value is back.
package redisstore
