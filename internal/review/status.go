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
	"terraform-provider-concerto/internal/phrase"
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
	assemblies := slices.DeleteFunc(assembliesOf(document), func(resource config.Value) bool {
		return assembly != "" && resource.Get("values").Get("name").Text != assembly
	})
	if len(assemblies) == 0 {
		return nil, fmt.Errorf("%w has no %s that has been applied", ErrInput, cmp.Or(assembly, assemblyType))
	}
	instances := table{{"ASSEMBLY", "INSTANCE", "HOST", "PLACES", "CONDITION"}}
	exports, leases := table{{"ASSEMBLY", "EXPORT", "PORT", "STATE", "WHEN USED", "HOLDERS"}}, table{{"ASSEMBLY", "LEASE", "PROVIDER", "STATE", "USERS"}}
	for _, resource := range assemblies {
		r, found, err := instancesOf(resource)
		if err != nil {
			return nil, err
		}
		for _, in := range found {
			if !in.isWell() {
				unwell = append(unwell, in.name)
			}
			instances = append(instances, []string{r.Name, in.name, in.host, strings.Join(in.places, ","), in.condition})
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

// Unwell gives, by `assembly/instance`, the condition of each instance of a state that is neither ok nor drained.
func Unwell(state io.Reader) (map[string]string, error) {
	document, err := readJSON(state)
	if err != nil {
		return nil, err
	}
	return Saved{document}.Unwell()
}

// Unwell is the same for the state as the plan's refresh has found it.
func (s Saved) Unwell() (map[string]string, error) {
	unwell := map[string]string{}
	for _, resource := range assembliesOf(s.document) {
		r, found, err := instancesOf(resource)
		if err != nil {
			return nil, err
		}
		for _, in := range found {
			if !in.isWell() {
				unwell[r.Name+"/"+in.name] = in.condition
			}
		}
	}
	return unwell, nil
}

type instanceRow struct {
	name, host, condition string
	places                []string
}

// isWell names the good conditions, so that a new one counts as bad.
func (in instanceRow) isWell() bool { return in.condition == "ok" || in.condition == "drained" }

// instancesOf lists an assembly's services, with those that an apply never got to.
func instancesOf(resource config.Value) (r *record.Record, rows []instanceRow, err error) {
	values := resource.Get("values")
	r, err = record.Decode(values.Get("record").Text)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", resource.Get("address").Text, err)
	}
	status, configured := preview.StatusOf(r), config.Instances(values)
	for _, name := range phrase.Distinct(slices.Collect(maps.Keys(status)), configured.Keys) {
		host, condition := configured.Get(name).Get("host").Text, cmp.Or(status[name].Condition, "missing")
		if in := r.Instances[name]; in != nil {
			host = record.HostName(in.Host)
			// Between two behaviors nothing is wrong with the instance itself, but its service is down.
			if condition == "ok" && r.Open && r.IsDown(in, texts(configured.Get(name).Get("behaviors"))) {
				condition = "unfinished"
			}
		} else if configured.Get(name).Kind == config.Null {
			continue
		}
		rows = append(rows, instanceRow{name, host, condition, status[name].Places})
	}
	return r, rows, nil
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

// assembliesOf lists the assemblies of a state, or of the refreshed state that a plan holds.
func assembliesOf(document config.Value) []config.Value {
	if refreshed := document.Get("prior_state"); refreshed.Kind == config.Map {
		document = refreshed
	}
	return assembliesIn(document.Get("values").Get("root_module"))
}

func assembliesIn(module config.Value) (found []config.Value) {
	for _, resource := range module.Get("resources").Items {
		if resource.Get("type").Text == assemblyType && resource.Get("deposed_key").Kind == config.Null {
			found = append(found, resource)
		}
	}
	for _, child := range module.Get("child_modules").Items {
		found = append(found, assembliesIn(child)...)
	}
	return found
}
