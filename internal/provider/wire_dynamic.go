package provider

import (
	"encoding/json"
	"regexp"
	"slices"

	"github.com/vmihailenco/msgpack/v5"

	"terraform-provider-concerto/internal/config"
)

// decodeDynamic reads a type and a value. Terraform sends a number as a string unless 64 bits hold it exactly, as they
// do not 0.1. The type is large, so it is parsed only if some string could be such a number.
func decodeDynamic(d *msgpack.Decoder) (config.Value, error) {
	notation, err := d.DecodeBytes()
	if err != nil {
		return config.Value{}, err
	}
	v, err := decodeValue(d)
	if err != nil || !mayHideNumber(v) {
		return v, err
	}
	var typ any
	err = json.Unmarshal(notation, &typ)
	markNumbers(&v, typ)
	return v, err
}

var inexactNumber = regexp.MustCompile(`^-?(\d+\.\d+|\d{19,})$`)

func mayHideNumber(v config.Value) bool {
	return v.Kind == config.String && inexactNumber.MatchString(v.Text) || slices.ContainsFunc(v.Items, mayHideNumber)
}

// markNumbers follows a type in Terraform's JSON notation, such as ["list", "number"].
func markNumbers(v *config.Value, typ any) {
	if typ == "number" && v.Kind == config.String {
		v.Kind = config.Number
	}
	collection, _ := typ.([]any)
	for i := 0; i < len(v.Items) && len(collection) > 1; i++ {
		element := collection[1]
		switch collection[0] {
		case "object":
			attributes, _ := element.(map[string]any)
			element = attributes[v.Keys[i]]
		case "tuple":
			elements, _ := element.([]any)
			element = elements[i]
		}
		markNumbers(&v.Items[i], element)
	}
}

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
