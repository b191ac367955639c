package provider

import (
	"strconv"

	"terraform-provider-concerto/internal/assembly"
	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/preview"
)

type attributes = map[string]config.Value

var unknownValue = config.Value{Kind: config.Unknown}

func stringsValue(texts []string) config.Value { return config.ListOf(texts, config.StringValue) }

func planValue(p *preview.Plan) config.Value {
	if p == nil {
		return unknownValue
	}
	return config.MapValue(attributes{
		"estimated_seconds": config.NumberValue(p.EstimatedSeconds),
		"min_seconds":       config.NumberValue(p.MinSeconds),
		"max_seconds":       config.NumberValue(p.MaxSeconds),
		"behaviors":         config.MapOf(p.Behaviors, stringsValue),
		"critical_path":     stringsValue(p.CriticalPath),
		"downtime_seconds":  config.MapOf(p.DowntimeSeconds, config.NumberValue),
		"torn_down":         stringsValue(p.TornDown),
		"destructive":       stringsValue(p.Destructive),
		"program":           config.StringValue(p.Program),
	})
}

// approvedPlan is the inverse of planValue.
func approvedPlan(v config.Value) *preview.Plan {
	if v.Kind != config.Map {
		return nil
	}
	number := func(v config.Value) float64 {
		f, _ := strconv.ParseFloat(v.Text, 64) // Terraform has checked the type.
		return f
	}
	texts := func(v config.Value) (all []string) {
		for _, item := range v.Items {
			all = append(all, item.Text)
		}
		return all
	}
	return &preview.Plan{
		EstimatedSeconds: number(v.Get("estimated_seconds")),
		MinSeconds:       number(v.Get("min_seconds")),
		MaxSeconds:       number(v.Get("max_seconds")),
		Behaviors:        entriesOf(v.Get("behaviors"), texts),
		CriticalPath:     texts(v.Get("critical_path")),
		DowntimeSeconds:  entriesOf(v.Get("downtime_seconds"), number),
		TornDown:         texts(v.Get("torn_down")),
		Destructive:      texts(v.Get("destructive")),
		Program:          v.Get("program").Text,
	}
}

func entriesOf[T any](v config.Value, convert func(config.Value) T) map[string]T {
	entries := make(map[string]T, len(v.Keys))
	for i, key := range v.Keys {
		entries[key] = convert(v.Items[i])
	}
	return entries
}

func outputsValue(o preview.Outputs) config.Value {
	if o.NamesUnknown {
		return unknownValue
	}
	entries := make(attributes, len(o.Known)+len(o.Unknown))
	for name, text := range o.Known {
		entries[name] = config.StringValue(text)
	}
	for _, name := range o.Unknown {
		entries[name] = unknownValue
	}
	return config.MapValue(entries)
}

// statusAttributes makes `status` and `sensitive_outputs`.
func statusAttributes(status map[string]preview.Status) attributes {
	return attributes{
		"status": config.MapOf(status, func(s preview.Status) config.Value {
			condition := config.StringValue(s.Condition)
			if s.Condition == "" {
				condition = unknownValue
			}
			return config.MapValue(attributes{"places": stringsValue(s.Places), "condition": condition, "outputs": outputsValue(s.Outputs)})
		}),
		"sensitive_outputs": config.MapOf(status, func(s preview.Status) config.Value { return outputsValue(s.SensitiveOutputs) }),
	}
}

func stateAttributes(state *assembly.State) attributes {
	results := statusAttributes(state.Status)
	results["id"], results["record"] = config.StringValue(state.ID), config.StringValue(state.Record)
	if run := state.LastRun; run != nil {
		results["last_run"] = config.MapValue(attributes{
			"seconds": config.NumberValue(run.Seconds),
			"actions": config.NumberValue(float64(run.Actions)),
			"report":  config.StringValue(run.Report),
		})
	}
	return results
}

func uploadHashes(target *concerto.Target) config.Value {
	if target.Unknown.Everything || len(target.Unknown.Instances) > 0 {
		return unknownValue
	}
	hashes := attributes{}
	for name, instance := range target.Instances {
		for param, v := range instance.Params {
			switch {
			case v.Kind != concerto.Upload:
			case v.Unknown:
				hashes[name+"."+param] = unknownValue
			default:
				hashes[name+"."+param] = config.StringValue(v.Text)
			}
		}
	}
	return config.MapValue(hashes)
}

// settle fills in what was unknown in a planned value. Terraform rejects any other change.
func settle(planned, actual config.Value) config.Value {
	if planned.Kind == config.Unknown {
		return actual
	}
	if planned.Known() {
		return planned
	}
	settled := config.Value{Kind: planned.Kind, Keys: planned.Keys, Items: make([]config.Value, len(planned.Items))}
	for i, key := range planned.Keys {
		settled.Items[i] = settle(planned.Items[i], actual.Get(key))
	}
	return settled
}
