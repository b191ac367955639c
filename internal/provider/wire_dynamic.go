package provider

import (
	"encoding/json"

	"github.com/vmihailenco/msgpack/v5"

	"terraform-provider-concerto/internal/config"
)

// addType turns an attribute that set has encoded from v into a dynamic one.
func (o object) addType(name string, v config.Value) error {
	typ, err := json.Marshal(literalType(v))
	if err == nil {
		o[name], err = msgpack.Marshal([]any{typ, o[name]})
	}
	return err
}

// literalType is, in Terraform's JSON notation, the type that HCL gives a value that is written out.
func literalType(v config.Value) any {
	switch v.Kind {
	case config.Number:
		return "number"
	case config.Bool:
		return "bool"
	case config.List:
		items := make([]any, len(v.Items))
		for i, item := range v.Items {
			items[i] = literalType(item)
		}
		return []any{"tuple", items}
	case config.Map:
		fields := make(map[string]any, len(v.Items))
		for i, key := range v.Keys {
			fields[key] = literalType(v.Items[i])
		}
		return []any{"object", fields}
	default:
		return "string"
	}
}
