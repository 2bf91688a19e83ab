package expression

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/parser/lexer"
)

// parse returns an expression's tree, and the text that its locations refer to.
func parse(text string) (ast.Node, []rune, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil, errors.New("an expression is required")
	}
	source := quoteWideIntegers(text)
	tree, err := parser.Parse(string(source))
	if syntax, ok := errors.AsType[*file.Error](err); ok {
		return nil, nil, fmt.Errorf("%s, at character %d of %q", strings.TrimSuffix(syntax.Message, "."), syntax.From+1, text)
	}
	if err != nil {
		return nil, nil, err
	}
	return tree.Node, source, nil
}

// quoteWideIntegers gets literals beyond int64 past the parser, as the numeric strings that equal them.
func quoteWideIntegers(text string) []rune {
	source := []rune(text)
	tokens, _ := lexer.Lex(file.NewSource(text)) // The parser reports the same error.
	for _, token := range slices.Backward(tokens) {
		digits := strings.ReplaceAll(token.Value, "_", "")
		if _, err := strconv.ParseInt(digits, 10, 64); token.Is(lexer.Number) && errors.Is(err, strconv.ErrRange) {
			source = slices.Replace(source, token.From, token.To, []rune(strconv.Quote(digits))...)
		}
	}
	return source
}
