// Package recipes holds the code of docs/recipes.md, as examples that go test
// checks. Each works unchanged on every store.
package recipes
