//go:build crashtest

package table

// OnCrashPoint is called, if set, at each point at which a writer may die.
var OnCrashPoint func()

func crashPoint() {
	if OnCrashPoint != nil {
		OnCrashPoint()
	}
}
