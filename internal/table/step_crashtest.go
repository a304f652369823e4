//go:build crashtest

package table

// OnStep, if set, is called at each point at which a writer may die.
var OnStep func()

func step() {
	if OnStep != nil {
		OnStep()
	}
}
