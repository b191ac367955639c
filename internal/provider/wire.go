package provider

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"terraform-provider-concerto/internal/config"
)

// object is a resource or provider block in Terraform's wire format, split
// into attributes. Large ones pass through as bytes. A null object is nil.
type object map[string]msgpack.RawMessage

// unknownOnWire is the extension by which Terraform marks an unknown value.
var unknownOnWire = msgpack.RawMessage{msgpcode.FixExt1, 0, 0}

func splitObject(v *tfprotov6.DynamicValue) (object, error) {
	var o object
	if v == nil || len(v.MsgPack) == 0 {
		return o, nil
	}
	err := msgpack.Unmarshal(v.MsgPack, &o)
	return o, err
}

func (o object) join() (*tfprotov6.DynamicValue, error) {
	var buffer bytes.Buffer
	encoder := msgpack.NewEncoder(&buffer)
	if o == nil {
		err := encoder.EncodeNil()
		return &tfprotov6.DynamicValue{MsgPack: buffer.Bytes()}, err
	}
	if err := encoder.EncodeMapLen(len(o)); err != nil {
		return nil, err
	}
	for name, raw := range o {
		if err := encoder.EncodeString(name); err != nil {
			return nil, err
		}
		if len(raw) == 0 {
			raw = msgpack.RawMessage{msgpcode.Nil}
		}
		buffer.Write(raw)
	}
	return &tfprotov6.DynamicValue{MsgPack: buffer.Bytes()}, nil
}

// decode returns the named attributes as one map.
func (o object) decode(names ...string) (config.Value, error) {
	entries := make(map[string]config.Value, len(names))
	for _, name := range names {
		if len(o[name]) == 0 {
			continue
		}
		v, err := decodeValue(msgpack.NewDecoder(bytes.NewReader(o[name])))
		if err != nil {
			return config.Value{}, fmt.Errorf("decoding %s: %w", name, err)
		}
		entries[name] = v
	}
	return config.MapValue(entries), nil
}

// set encodes each entry of a map as an attribute, which must not be a dynamic one.
func (o object) set(attributes config.Value) error {
	for i, name := range attributes.Keys {
		var buffer bytes.Buffer
		if err := encodeValue(msgpack.NewEncoder(&buffer), attributes.Items[i]); err != nil {
			return fmt.Errorf("encoding %s: %w", name, err)
		}
		o[name] = buffer.Bytes()
	}
	return nil
}

// typeOf returns the type that a dynamic attribute carries, or nil.
func (o object) typeOf(name string) []byte {
	decoder := msgpack.NewDecoder(bytes.NewReader(o[name]))
	if n, err := decoder.DecodeArrayLen(); err != nil || n != 2 {
		return nil
	}
	typ, _ := decoder.DecodeBytes()
	return typ
}

// decodeValue needs no type, but for the numbers that travel as strings.
func decodeValue(d *msgpack.Decoder) (config.Value, error) {
	code, err := d.PeekCode()
	switch {
	case err != nil:
		return config.Value{}, err
	case code == msgpcode.Nil:
		return config.Value{}, d.Skip()
	case msgpcode.IsExt(code):
		return config.Value{Kind: config.Unknown}, d.Skip()
	case msgpcode.IsString(code):
		s, err := d.DecodeString()
		return config.StringValue(s), err
	case code == msgpcode.True || code == msgpcode.False:
		b, err := d.DecodeBool()
		return config.BoolValue(b), err
	case code == msgpcode.Float || code == msgpcode.Double:
		f, err := d.DecodeFloat64()
		return config.NumberValue(f), err
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		return decodeList(d)
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		return decodeMap(d)
	}
	i, err := d.DecodeInt64()
	return config.Value{Kind: config.Number, Text: strconv.FormatInt(i, 10)}, err
}

func decodeList(d *msgpack.Decoder) (config.Value, error) {
	n, err := d.DecodeArrayLen()
	if err != nil {
		return config.Value{}, err
	}
	// A dynamic value is a pair of its type, as bytes, and the value.
	if code, _ := d.PeekCode(); n == 2 && msgpcode.IsBin(code) {
		return decodeDynamic(d)
	}
	v := config.Value{Kind: config.List, Items: make([]config.Value, n)}
	for i := range n {
		if v.Items[i], err = decodeValue(d); err != nil {
			return v, err
		}
	}
	return v, nil
}

func decodeMap(d *msgpack.Decoder) (config.Value, error) {
	n, err := d.DecodeMapLen()
	if err != nil {
		return config.Value{}, err
	}
	v := config.Value{Kind: config.Map, Keys: make([]string, n), Items: make([]config.Value, n)}
	for i := range n {
		if v.Keys[i], err = d.DecodeString(); err != nil {
			return v, err
		}
		if v.Items[i], err = decodeValue(d); err != nil {
			return v, err
		}
	}
	if slices.IsSorted(v.Keys) {
		return v, nil
	}
	// Terraform sorts keys, but the protocol does not promise it.
	entries := make(map[string]config.Value, n)
	for i, key := range v.Keys {
		entries[key] = v.Items[i]
	}
	return config.MapValue(entries), nil
}

// encodeValue sends numbers as strings, which the protocol allows and which keeps their digits.
func encodeValue(e *msgpack.Encoder, v config.Value) error {
	var err error
	switch v.Kind {
	case config.Null:
		return e.EncodeNil()
	case config.Unknown:
		return e.Encode(unknownOnWire)
	case config.String, config.Number:
		return e.EncodeString(v.Text)
	case config.Bool:
		return e.EncodeBool(v.Text == "true")
	case config.List:
		err = e.EncodeArrayLen(len(v.Items))
	case config.Map:
		err = e.EncodeMapLen(len(v.Items))
	}
	for i := 0; i < len(v.Items) && err == nil; i++ {
		if v.Kind == config.Map {
			err = e.EncodeString(v.Keys[i])
		}
		if err == nil {
			err = encodeValue(e, v.Items[i])
		}
	}
	return err
}
