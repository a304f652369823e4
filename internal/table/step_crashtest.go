//go:build crashtest

package table

// OnStep is called, if set, at each point at which a writer may die.
var OnStep func()

func step() {
	if OnStep != nil {
		OnStep()
	}
}
