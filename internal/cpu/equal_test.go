package cpu

import (
	"strings"
	"testing"
)

func TestEqualSeesEveryByteAtEveryLength(t *testing.T) {
	for n := range 70 {
		a := strings.Repeat("a", n)
		if !Equal(a, strings.Clone(a)) || Equal(a, a+"a") {
			t.Errorf("it is wrong about strings of %d bytes", n)
		}
		for i := range n {
			if Equal(a, a[:i]+"b"+a[i+1:]) {
				t.Errorf("it misses byte %d of %d", i, n)
			}
		}
	}
}
