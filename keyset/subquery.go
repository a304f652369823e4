package keyset

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// tokenizers split SQL into comments, quoted text, words and single marks.
// A word takes in what is glued to it, so t.limit and :limit are no keywords.
var tokenizers = map[Dialect]*regexp.Regexp{
	Postgres: tokenizer(`[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|\$(?:[a-zA-Z_]\w*)?\$`),
	MySQL:    tokenizer(`#[^\n]*|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|` + "`[^`]*`"),
	SQLite:   tokenizer(`'[^']*'|"[^"]*"|\[[^\]]*\]|` + "`[^`]*`"),
}

func tokenizer(quoted string) *regexp.Regexp {
	return regexp.MustCompile(`(?s)--[^\n]*|/\*.*?\*/|` + quoted + `|[\pL\w.:@][\pL\w.:@$]*|\S`)
}

// subquery returns the user's SELECT ready to be put in parentheses. It refuses
// one that orders or limits its own rows: the database would accept that, and
// the list would end early or be sorted twice.
func subquery(query string, d Dialect) (string, error) {
	var (
		depth, end int
		previous   string
	)
	for rest := query; ; {
		at := tokenizers[d].FindStringIndex(rest)
		if at == nil {
			break
		}
		text := rest[at[0]:at[1]]
		token := strings.ToUpper(text)
		rest = rest[at[1]:]
		switch {
		case token == ";" || strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*") || d == MySQL && token[0] == '#':
			continue
		case len(token) > 1 && token[0] == '$':
			_, rest, _ = strings.Cut(rest, text) // a $tag$ string ends at the same tag
		case token == "(":
			depth++
		case token == ")":
			depth--
		case depth > 0 || previous == "AS":
		case token == "BY" && previous == "ORDER":
			return "", errOwnClause("ORDER BY")
		case token == "LIMIT", d == Postgres && (token == "OFFSET" || token == "FETCH"):
			return "", errOwnClause(token)
		}
		previous, end = token, len(query)-len(rest)
	}
	if end == 0 {
		return "", errors.New("keyset: the query is empty")
	}
	// Only semicolons and comments follow end.
	return query[:end] + strings.ReplaceAll(query[end:], ";", ""), nil
}

func errOwnClause(clause string) error {
	return fmt.Errorf("keyset: the query has its own %s; remove it, as the list orders and limits the rows", clause)
}
