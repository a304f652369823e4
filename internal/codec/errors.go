package codec

import (
	"slices"
	"strings"
)

// maxSteps keeps the message about a cycle or a very deep value readable.
const maxSteps = 16

// A pathError is a refusal and the way to the part that caused it.
type pathError struct {
	steps []string
	cause error
}

func (e *pathError) Error() string { return strings.Join(e.steps, "") + ": " + e.cause.Error() }

func (e *pathError) Unwrap() error { return e.cause }

// at puts step in front of the path of err, unless err is nil.
func at(step string, err error) error {
	if err == nil {
		return nil
	}
	e, ok := err.(*pathError) //nolint:errorlint // One that a marshaler wrapped has a path of its own.
	if !ok {
		e = &pathError{cause: err}
	}
	e.steps = slices.Insert(e.steps, 0, step)
	if len(e.steps) > maxSteps {
		e.steps = append(e.steps[:maxSteps], "...")
	}
	return e
}
