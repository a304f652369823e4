package keyset

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// token is a word, a piece of quoted text or a single mark in a query.
type token struct {
	text       string // in upper case; empty for quoted text
	start, end int
}

// executableComment is the token that opens a MySQL comment whose content runs.
const executableComment = "/*!"

var (
	executableCommentStart = regexp.MustCompile(`^/\*M?!\d*`)
	dollarQuoteStart       = regexp.MustCompile(`^\$(?:[a-zA-Z_[:^ascii:]][\w[:^ascii:]]*)?\$`)
)

// tokenize splits a query by its dialect's rules, leaving out the comments. It
// also reports whether the last comment or quotation is closed.
func tokenize(query string, d Dialect) (tokens []token, closed bool) {
	// Whether a backslash escapes a quote is a setting of the session. If the
	// default leaves a quotation open, the query was written for the other.
	tokens, closed = lexer{dialect: d, backslashes: d == MySQL}.tokens(query)
	if closed || d == SQLite {
		return tokens, closed
	}
	return lexer{dialect: d, backslashes: d != MySQL}.tokens(query)
}

// lexer knows one dialect. Its methods that return a length measure something
// at the start of the text, and return 0 if it is not there and unclosed if it
// never ends.
type lexer struct {
	dialect     Dialect
	backslashes bool // a backslash escapes the next character of a string
}

const unclosed = -1

func (l lexer) tokens(query string) (tokens []token, closed bool) {
	for start := 0; start < len(query); {
		rest := query[start:]
		length, text, isToken := l.next(rest)
		if length == unclosed && isToken {
			return append(tokens, token{start: start, end: len(query)}), false
		}
		if length == unclosed {
			return tokens, false
		}
		if isToken {
			tokens = append(tokens, token{text: text, start: start, end: start + length})
		}
		start += length
	}
	return tokens, true
}

// next measures the token, comment or space at the start of rest.
func (l lexer) next(rest string) (length int, text string, isToken bool) {
	if rest[0] <= ' ' {
		return 1, "", false
	}
	if l.dialect == MySQL && rest[0] == '/' {
		if opening := executableCommentStart.FindString(rest); opening != "" {
			return len(opening), executableComment, true
		}
	}
	if length := l.commentLength(rest); length != 0 {
		return length, "", false
	}
	if length := l.quotationLength(rest); length != 0 {
		return length, "", true
	}
	length = max(wordLength(rest), 1)
	return length, strings.ToUpper(rest[:length]), true
}

func (l lexer) commentLength(rest string) int {
	dashes := strings.HasPrefix(rest, "--")
	if l.dialect == MySQL && dashes {
		dashes = len(rest) == 2 || rest[2] <= ' ' // Otherwise it is two minus signs.
	}
	switch {
	case dashes, l.dialect == MySQL && rest[0] == '#':
		lineEnds := "\n"
		if l.dialect == Postgres {
			lineEnds = "\r\n"
		}
		if end := strings.IndexAny(rest, lineEnds); end >= 0 {
			return end
		}
		return len(rest)
	case strings.HasPrefix(rest, "/*"):
		return l.blockCommentLength(rest)
	default:
		return 0
	}
}

// blockCommentLength knows that only PostgreSQL's comments nest.
func (l lexer) blockCommentLength(rest string) int {
	depth := 1
	for i := 2; i+1 < len(rest); i++ {
		switch pair := rest[i : i+2]; {
		case pair == "*/":
			depth--
			i++
		case pair == "/*" && l.dialect == Postgres:
			depth++
			i++
		}
		if depth == 0 {
			return i + 1
		}
	}
	return unclosed
}

// quotationLength measures a string or a quoted name.
func (l lexer) quotationLength(rest string) int {
	switch first := rest[0]; {
	case first == '\'':
		return quotedLength(rest, 1, l.backslashes)
	case first == '"':
		return quotedLength(rest, 1, l.backslashes && l.dialect == MySQL)
	case first == '`' && l.dialect != Postgres:
		return quotedLength(rest, 1, false)
	case first == '[' && l.dialect == SQLite:
		return lengthThrough(rest, 1, "]")
	case l.dialect != Postgres:
		return 0
	case strings.HasPrefix(rest, "E'"), strings.HasPrefix(rest, "e'"):
		return quotedLength(rest, 2, true)
	case first == '$':
		if tag := dollarQuoteStart.FindString(rest); tag != "" {
			return lengthThrough(rest, len(tag), tag)
		}
	}
	return 0
}

// quotedLength measures text whose opening quote is just before content. A
// doubled quote stands for itself.
func quotedLength(rest string, content int, backslashes bool) int {
	quote := rest[content-1]
	for i := content; i < len(rest); i++ {
		doubled := rest[i] == quote && i+1 < len(rest) && rest[i+1] == quote
		switch {
		case doubled, backslashes && rest[i] == '\\':
			i++
		case rest[i] == quote:
			return i + 1
		}
	}
	return unclosed
}

// lengthThrough measures up to and including the first closing after content.
func lengthThrough(rest string, content int, closing string) int {
	i := strings.Index(rest[content:], closing)
	if i < 0 {
		return unclosed
	}
	return content + i + len(closing)
}

// wordLength takes in the marks that are glued to a word, so that t.limit and
// :limit are not keywords.
func wordLength(rest string) int {
	for i := range len(rest) {
		c := rest[i]
		isLetter := ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z') || c >= utf8.RuneSelf
		if !isLetter && !strings.ContainsRune("0123456789_.:@$", rune(c)) {
			return i
		}
	}
	return len(rest)
}
