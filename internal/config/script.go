package config

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// script is what Advise needs to know of a script. It is empty for one that is no shell script, or cannot be parsed.
type script struct {
	// bashism names the first thing that only bash knows, unless the script has a #! line.
	bashism  string
	bashLine uint
	// reads lists, once each, the provider's variables that it reads without a default and never sets.
	reads []variableRead
}

type variableRead struct {
	name       string
	line       uint
	inFunction bool
}

var (
	shellLine   = regexp.MustCompile(`^#!.*\b(ba|da|k)?sh\b`)
	ownVariable = regexp.MustCompile(`^(PARAM|USE|OUTPUT)_`)
	bashRange   = regexp.MustCompile(`\{\d+\.\.\d+\}`)

	bashCommands  = []string{"source", "pushd", "popd", "shopt", "mapfile", "readarray", "disown"}
	bashVariables = []string{"RANDOM", "SECONDS", "PIPESTATUS", "BASH_SOURCE", "BASH_REMATCH", "EUID"}
)

func readShell(text string) *script {
	s, names := &script{}, strings.HasPrefix(text, "#!")
	if names && !shellLine.MatchString(text) {
		return s
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(text), "")
	if err != nil {
		return s
	}
	// seen holds the variables that need no further look: those that are set, tested or already listed.
	seen, inFunction := map[string]bool{}, map[string]bool{}
	var functionEnd uint
	syntax.Walk(file, func(node syntax.Node) bool {
		if feature := bashism(node); feature != "" && !names && s.bashism == "" {
			s.bashism, s.bashLine = feature, node.Pos().Line()
		}
		switch n := node.(type) {
		case *syntax.FuncDecl:
			functionEnd = max(functionEnd, n.End().Offset())
		case *syntax.Lit:
			// An assignment, `read` and `for` all name the variable in a literal.
			seen[n.Value] = true
		case *syntax.ParamExp:
			if n.Param == nil {
				break
			}
			name, within := n.Param.Value, n.Pos().Offset() < functionEnd
			if !seen[name] || inFunction[name] && !within {
				if inFunction[name] = within && !hasDefault(n); ownVariable.MatchString(name) && !hasDefault(n) {
					s.reads = append(slices.DeleteFunc(s.reads, func(r variableRead) bool { return r.name == name }), variableRead{name, n.Pos().Line(), within})
				}
			}
		}
		return true
	})
	return s
}

func hasDefault(n *syntax.ParamExp) bool {
	return n.Exp != nil && slices.Contains([]syntax.ParExpOperator{
		syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AlternateUnset, syntax.AlternateUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull,
	}, n.Exp.Op)
}

// bashism names a construct that a POSIX shell lacks or reads otherwise, in words that show nothing of the script.
func bashism(node syntax.Node) string {
	switch n := node.(type) {
	case *syntax.TestClause:
		return "[[ ]]"
	case *syntax.ArithmCmd, *syntax.CStyleLoop, *syntax.LetClause:
		return "(( )) or let"
	case *syntax.ArrayExpr:
		return "an array"
	case *syntax.ProcSubst:
		return "<( ) or >( )"
	case *syntax.FuncDecl:
		return when(n.RsrvWord, "the keyword function")
	case *syntax.SglQuoted:
		return when(n.Dollar, "$' '")
	case *syntax.DeclClause:
		return when(n.Variant.Value == "declare" || n.Variant.Value == "typeset", n.Variant.Value)
	case *syntax.Assign:
		return when(n.Append || n.Index != nil, "+= or an array")
	case *syntax.Redirect:
		return when(n.Op == syntax.RdrAll || n.Op == syntax.AppAll || n.Op == syntax.WordHdoc, n.Op.String())
	case *syntax.BinaryCmd:
		return when(n.Op == syntax.PipeAll, "|&")
	case *syntax.WordIter:
		return when(slices.ContainsFunc(n.Items, func(w *syntax.Word) bool { return bashRange.MatchString(w.Lit()) }), "a range in braces")
	case *syntax.ParamExp:
		changesCase := n.Exp != nil && slices.Contains([]syntax.ParExpOperator{syntax.UpperFirst, syntax.UpperAll, syntax.LowerFirst, syntax.LowerAll}, n.Exp.Op)
		if n.Excl || n.Index != nil || n.Slice != nil || n.Repl != nil || changesCase {
			return "a form of ${ } that only bash has"
		}
		if n.Param != nil && !hasDefault(n) {
			return when(slices.Contains(bashVariables, n.Param.Value), "$"+n.Param.Value)
		}
	case *syntax.CallExpr:
		return bashCall(n.Args)
	}
	return ""
}

func bashCall(args []*syntax.Word) string {
	if len(args) == 0 {
		return ""
	}
	has := func(word string) bool {
		return slices.ContainsFunc(args[1:], func(w *syntax.Word) bool { return w.Lit() == word })
	}
	switch command := args[0].Lit(); command {
	case "set":
		return when(has("pipefail"), "pipefail")
	case "[", "test":
		return when(has("=="), "== in a test")
	case "echo":
		return when(len(args) > 1 && args[1].Lit() == "-e", "echo -e")
	default:
		return when(slices.Contains(bashCommands, command), command)
	}
}

func when(found bool, text string) string {
	if found {
		return text
	}
	return ""
}
