package main

import (
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/charmbracelet/x/term"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// quote returns a name as it is if a terminal would show just that, and
// otherwise as a Go string literal.
func quote(name string) string {
	if name == "" || name[0] == '"' || strings.TrimSpace(name) != name || escape(name) != name {
		return strconv.Quote(name)
	}
	return name
}

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return strings.Join(quoted, ", ")
}

// escape replaces what a terminal would obey or hide with JSON's escapes, so
// that compact JSON keeps its meaning.
func escape(text string) string { return escapeExcept(text, "") }

func escapeExcept(text, allowed string) string {
	unsafe := func(r rune) bool { return !strconv.IsGraphic(r) && !strings.ContainsRune(allowed, r) }
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var safe strings.Builder
	for _, r := range text {
		if !unsafe(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	return safe.String()
}

// base64IfBinary gives the exact bytes of a name that JSON cannot carry.
func base64IfBinary(name string) string {
	if utf8.ValidString(name) {
		return ""
	}
	return base64.StdEncoding.EncodeToString([]byte(name))
}

func compactJSON(v any) (string, error) {
	text, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true))
	return escape(string(text)), err
}

// printText prints a value byte for byte, except on a terminal, which would obey it.
func printText(text string) error {
	if isTerminal(os.Stdout) {
		text = escapeExcept(strings.TrimSuffix(text, "\n"), "\n\t") + "\n"
	}
	_, err := io.WriteString(os.Stdout, text)
	return err
}

// printJSON prints compact JSON on one line.
func printJSON(text string) error {
	_, err := io.WriteString(os.Stdout, escape(text)+"\n")
	return err
}

// show prints a report as one line of JSON, or as text.
func show(asJSON bool, report any, text string) error {
	if !asJSON {
		_, err := io.WriteString(os.Stdout, text)
		return err
	}
	line, err := compactJSON(report)
	if err != nil {
		return err
	}
	return printJSON(line)
}

// grid is rows of cells that are safe to print.
type grid [][]string

func (g *grid) add(cells ...string) { *g = append(*g, cells) }

func (g grid) String() string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, cells := range g {
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	w.Flush()
	return text.String()
}

func isTerminal(f *os.File) bool { return term.IsTerminal(f.Fd()) }
