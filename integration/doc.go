// Package integration is the root of the tests that need real databases, many
// processes, or libraries that Larder's users should not have to download. It
// is a module of its own, which is not published, and has no code but tests
// and their helpers.
package integration
