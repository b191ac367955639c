package simulation_test

import (
	"go/ast"
	"go/parser"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

var formulaName = regexp.MustCompile(`[\w~.-]+\.[\w-]+`)

// evaluate reads a formula with Go's own parser, so it shares nothing with the code that wrote it.
func evaluate(t *testing.T, formula string, duration func(instance, transition string) time.Duration) time.Duration {
	t.Helper()
	defined := map[string]time.Duration{}
	var value func(ast.Expr) time.Duration
	value = func(e ast.Expr) (result time.Duration) {
		switch e := e.(type) {
		case *ast.BasicLit:
			n, _ := strconv.ParseInt(e.Value, 10, 64)
			return time.Duration(n)
		case *ast.Ident:
			if d, ok := defined[e.Name]; ok {
				return d
			}
		case *ast.BinaryExpr:
			if e.Op.String() == "+" {
				return value(e.X) + value(e.Y)
			}
		case *ast.CallExpr:
			if name, ok := e.Fun.(*ast.Ident); ok && name.Name == "max" && len(e.Args) > 1 {
				for _, operand := range e.Args {
					result = max(result, value(operand))
				}
				return result
			}
		}
		t.Fatalf("%#v has no place in a formula:\n%s", e, formula)
		return 0
	}
	var last time.Duration
	for line := range strings.Lines(formula) {
		name, text, named := strings.Cut(line, " = ")
		if !named {
			text = line
		}
		expression, err := parser.ParseExpr(formulaName.ReplaceAllStringFunc(text, func(name string) string {
			dot := strings.LastIndexByte(name, '.')
			return strconv.FormatInt(int64(duration(name[:dot], name[dot+1:])), 10)
		}))
		if err != nil {
			t.Fatalf("%v in\n%s", err, formula)
		}
		last = value(expression)
		defined[name] = last
	}
	return last
}
