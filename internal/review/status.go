package review

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/store/record"
)

// Status writes a table of the instances of a state, or of the refreshed state that a plan holds. It returns those that
// are neither ok nor drained. An empty assembly stands for all.
func Status(input io.Reader, assembly string, out io.Writer) (unwell []string, err error) {
	document, err := readJSON(input)
	if err != nil {
		return nil, err
	}
	if refreshed := document.Get("prior_state"); refreshed.Kind == config.Map {
		document = refreshed
	}
	assemblies := assembliesIn(document.Get("values").Get("root_module"))
	assemblies = slices.DeleteFunc(assemblies, func(values config.Value) bool { return assembly != "" && values.Get("name").Text != assembly })
	if len(assemblies) == 0 {
		return nil, fmt.Errorf("%w has no %s that has been applied", ErrInput, cmp.Or(assembly, assemblyType))
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ASSEMBLY\tINSTANCE\tHOST\tPLACES\tCONDITION")
	for _, values := range assemblies {
		r, err := record.Decode(values.Get("record").Text)
		if err != nil {
			return nil, err
		}
		status, configured := preview.StatusOf(r), values.Get("instances")
		for _, name := range union(slices.Collect(maps.Keys(status)), configured.Keys) {
			s, host := status[name], configured.Get(name).Get("host").Text
			if in := r.Instances[name]; in != nil {
				host = record.HostName(in.Host)
			} else if configured.Get(name).Kind == config.Null {
				continue
			}
			if s.Condition == "" {
				s.Condition = "missing"
			}
			if s.Condition != "ok" && s.Condition != "drained" {
				unwell = append(unwell, name)
			}
			cells := []string{r.Name, name, host, strings.Join(s.Places, ","), s.Condition}
			for i, cell := range cells {
				cells[i] = report.Plain(cell)
			}
			fmt.Fprintln(table, strings.Join(cells, "\t"))
		}
	}
	return unwell, table.Flush()
}

func assembliesIn(module config.Value) (found []config.Value) {
	for _, resource := range module.Get("resources").Items {
		if resource.Get("type").Text == assemblyType {
			found = append(found, resource.Get("values"))
		}
	}
	for _, child := range module.Get("child_modules").Items {
		found = append(found, assembliesIn(child)...)
	}
	return found
}
