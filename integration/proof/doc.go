// Package proof holds only tests: those that put the shm store through deaths,
// pauses, races between processes and damage. They need Linux, and those that
// end a writer at each step need the crashtest build tag. See
// docs/reliability.md.
package proof
