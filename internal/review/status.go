package review

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/preview"
	"terraform-provider-concerto/internal/report"
	"terraform-provider-concerto/internal/store/record"
)

// Status writes tables of the instances, the exports and the leases of a state, or of the refreshed state that a plan holds. It returns the instances that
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
	instances := table{{"ASSEMBLY", "INSTANCE", "HOST", "PLACES", "CONDITION"}}
	exports, leases := table{{"ASSEMBLY", "EXPORT", "PORT", "STATE", "WHEN USED", "HOLDERS"}}, table{{"ASSEMBLY", "LEASE", "PROVIDER", "STATE", "USERS"}}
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
			instances = append(instances, []string{r.Name, name, host, strings.Join(s.Places, ","), s.Condition})
		}
		exports, leases = append(exports, exportRows(r)...), append(leases, leaseRows(r)...)
	}
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	instances.write(columns)
	for _, more := range []table{exports, leases} {
		if len(more) > 1 {
			fmt.Fprintln(columns)
			more.write(columns)
		}
	}
	return unwell, columns.Flush()
}

// table has its headings in the first row.
type table [][]string

func (t table) write(out io.Writer) {
	for _, cells := range t {
		for i, cell := range cells {
			cells[i] = report.Plain(cell)
		}
		fmt.Fprintln(out, strings.Join(cells, "\t"))
	}
}

func exportRows(r *record.Record) (rows table) {
	for name, in := range r.Exports() {
		export := record.ExportName(name)
		port, state, holders := "-", record.Down, "none"
		if members := in.Uses[concerto.StandInPort].Members; len(members) > 0 {
			port = members[0].String()
		}
		if behind, serves := r.Exported(in); serves {
			port, state = behind.String(), record.Up
		}
		if held := r.Holders[export]; len(held) > 0 {
			names := make([]string, len(held))
			for i, h := range held {
				names[i] = h.String()
			}
			holders = strings.Join(names, ", ")
		}
		rows = append(rows, []string{r.Name, export, port, string(state), string(in.WhenUsed), holders})
	}
	return rows
}

func leaseRows(r *record.Record) (rows table) {
	if r.Exchange == nil {
		return nil
	}
	users := r.Importers()
	for name, in := range r.Imports() {
		provider, _, _ := strings.Cut(name, "/")
		state := string(in.Imported().Standing)
		if in.IsAt(concerto.Free) {
			state = "not held"
		} else if in.Imported().Request != nil {
			state = "asked to leave"
		}
		rows = append(rows, []string{r.Name, name, provider, state, strings.Join(users[name], ",")})
	}
	return rows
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
