package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"tau/internal/text/rawjson"
	"tau/loop"
)

// OpenRecord starts a record with its type, which is always the first key.
func OpenRecord(dst []byte, kind Record) rawjson.Builder {
	return rawjson.Builder(dst).Open().String("type", kind.Type())
}

// AppendRecord appends a whole record, by its JSON tags.
func AppendRecord(dst []byte, record Record) []byte {
	return OpenRecord(dst, record).Members(AppendValue(nil, record)).Close()
}

// AppendValue appends a value of one of this package's types as JSON.
func AppendValue(dst []byte, value any) []byte {
	if history, ok := value.(Messages); ok { // too large for encoding/json to be quick
		out := rawjson.Builder(dst).Open().Key("messages")
		return rawjson.Builder(rawjson.AppendArray(out, history.Messages, (*loop.Message).AppendJSON)).Close()
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return append(dst, "null"...) // these types all encode
	}
	return rawjson.AppendRaw(dst, bytes.TrimSpace(encoded.Bytes()))
}

// Unmarshal fills the struct at into from a valid JSON object, and applies the struct tags that the
// package's comment describes. Its error names the field that is wrong. A [json.RawMessage] points into object.
//
// A key in another letter case counts only if the exact key is absent. encoding/json takes whichever
// comes last, so with it a "Block" could override the "block" that every other parser sees.
// This holds for the keys of object itself. Objects inside its fields are left to encoding/json.
func Unmarshal(object []byte, into any) error {
	target := reflect.ValueOf(into).Elem()
	fields := slices.DeleteFunc(reflect.VisibleFields(target.Type()), func(f reflect.StructField) bool { return f.Anonymous })
	values := make([][]byte, len(fields))
	isExact := make([]bool, len(fields))
	err := rawjson.Object(object, func(key, value []byte) {
		for i, field := range fields {
			if name := jsonName(field); string(key) == name || !isExact[i] && strings.EqualFold(string(key), name) {
				values[i] = value
				isExact[i] = string(key) == name
			}
		}
	})
	if err != nil {
		return err
	}
	for i, field := range fields {
		if field.Tag.Get("rpc") == "required" && (!isExact[i] || rawjson.IsNull(values[i])) {
			return fmt.Errorf("field %q is missing: it must be %s", jsonName(field), rawjson.Describe(field.Type))
		}
		if err := setField(field, target.FieldByIndex(field.Index), values[i]); err != nil {
			return err
		}
	}
	return nil
}

func setField(field reflect.StructField, target reflect.Value, value []byte) error {
	if field.Type == reflect.TypeFor[json.RawMessage]() { // it may be a whole session, so it is not copied
		target.SetBytes(value)
		return nil
	}
	if rawjson.IsNull(value) {
		return nil
	}
	name := jsonName(field)
	err := json.Unmarshal(value, target.Addr().Interface())
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		path := strings.TrimSuffix(name+"."+wrong.Field, ".")
		return fmt.Errorf("field %q must be %s, not %s", path, rawjson.Describe(wrong.Type), wrong.Value)
	}
	if allowed := strings.Fields(field.Tag.Get("oneof")); len(allowed) > 0 && !slices.Contains(allowed, target.String()) {
		return fmt.Errorf("field %q must be one of %s, not %.40q", name, strings.Join(allowed, ", "), target.String())
	}
	return err
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}
