// Moduledocs writes the tables of inputs and outputs into the READMEs of some modules, from their variables and outputs.
// With -check it only fails if one is stale.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

const begin, end = "<!-- BEGIN_TF_DOCS -->", "<!-- END_TF_DOCS -->"

func main() {
	check := flag.Bool("check", false, "change nothing")
	flag.Parse()
	log.SetFlags(0)
	for _, module := range flag.Args() {
		if err := document(module, *check); err != nil {
			log.Fatalf("%s: %v", module, err)
		}
	}
}

func document(module string, check bool) error {
	path := filepath.Join(module, "README.md")
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	head, rest, _ := strings.Cut(string(old), begin)
	_, tail, marked := strings.Cut(rest, end)
	if !marked {
		return fmt.Errorf("its README lacks the lines %s and %s", begin, end)
	}
	text, err := tables(module)
	if err != nil {
		return err
	}
	switch fresh := []byte(head + begin + "\n" + text + end + tail); {
	case bytes.Equal(fresh, old):
		return nil
	case check:
		return fmt.Errorf("its README is stale: run make docs")
	default:
		return os.WriteFile(path, fresh, 0o644)
	}
}

func tables(module string) (string, error) {
	inputs, outputs := "## Inputs\n\n| Name | Default | Meaning |\n|---|---|---|\n", "\n## Outputs\n\n| Name | Meaning |\n|---|---|\n"
	paths, _ := filepath.Glob(filepath.Join(module, "*.tf")) // The pattern is well formed.
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		file, problems := hclsyntax.ParseConfig(source, path, hcl.InitialPos)
		body, parsed := file.Body.(*hclsyntax.Body)
		if problems.HasErrors() || !parsed {
			return "", problems
		}
		for _, block := range body.Blocks {
			if block.Type != "variable" && block.Type != "output" {
				continue
			}
			meaning, err := description(block)
			if err != nil {
				return "", err
			}
			fallback := "required"
			if given := block.Body.Attributes["default"]; given != nil {
				fallback = "`" + cell(string(given.Expr.Range().SliceBytes(source))) + "`"
			}
			if block.Type == "variable" {
				inputs += fmt.Sprintf("| `%s` | %s | %s |\n", block.Labels[0], fallback, meaning)
			} else {
				outputs += fmt.Sprintf("| `%s` | %s |\n", block.Labels[0], meaning)
			}
		}
	}
	return inputs + outputs, nil
}

func description(block *hclsyntax.Block) (string, error) {
	given := block.Body.Attributes["description"]
	if given == nil {
		return "", fmt.Errorf("%s: the %s %s has no description", block.DefRange(), block.Type, block.Labels[0])
	}
	value, problems := given.Expr.Value(nil)
	if problems.HasErrors() {
		return "", problems
	}
	return cell(value.AsString()), nil
}

func cell(text string) string {
	return strings.ReplaceAll(strings.Join(strings.Fields(text), " "), "|", `\|`)
}
