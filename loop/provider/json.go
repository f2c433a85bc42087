package provider

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"

	"tau/internal/text/rawjson"
)

// hasText reports whether value is a JSON string that is not empty.
func hasText(value []byte) bool { return len(value) > len(`""`) && value[0] == '"' }

// eachItem visits the items of an array; any other value has none.
func eachItem(array []byte, visit func(item []byte)) { _ = rawjson.Array(array, visit) }

// eachMember visits the members of an object; any other value has none.
func eachMember(object []byte, visit func(key, value []byte)) { _ = rawjson.Object(object, visit) }

// valueAt returns the value at the end of a path of keys, or nil.
func valueAt(value []byte, path ...string) []byte {
	for _, key := range path {
		value = rawjson.Get(value, key)
	}
	return value
}

// compactObject returns value as a session file would give it back, if it is a valid object.
func compactObject(value []byte) (object []byte, ok bool) {
	var compact bytes.Buffer
	err := json.Compact(&compact, value)
	if err != nil || compact.Bytes()[0] != '{' {
		return nil, false
	}
	return rawjson.AppendRaw(nil, compact.Bytes()), true
}

// A writer builds JSON from templates, so that the code shows each request as its API's manual does.
type writer struct{ buf []byte }

// add writes a template, after a comma if one is due. The template need not close what it opens. Each ? in it
// stands for the next value, which is a string, an int, a bool, or a []byte that is JSON already.
//
// An empty writer starts with a comma too, since what it writes will follow other items of an array.
func (w *writer) add(template string, values ...any) {
	out := w.buf
	isFirst := len(out) > 0 && (out[len(out)-1] == '{' || out[len(out)-1] == '[')
	if !isFirst && template[0] != '}' && template[0] != ']' {
		out = append(out, ',')
	}
	for _, value := range values {
		at := strings.IndexByte(template, '?')
		out = append(out, template[:at]...)
		template = template[at+1:]
		switch value := value.(type) {
		case string:
			out = rawjson.AppendString(out, value)
		case int:
			out = strconv.AppendInt(out, int64(value), 10)
		case bool:
			out = strconv.AppendBool(out, value)
		default:
			out = rawjson.AppendRaw(out, value.([]byte))
		}
	}
	w.buf = append(out, template...)
}

// addIfSet is add for one string, and writes nothing if that is empty.
func (w *writer) addIfSet(template, value string) {
	if value != "" {
		w.add(template, value)
	}
}

// newObject returns a writer for the members of an object.
func newObject() *writer { return &writer{buf: append(make([]byte, 0, 256), '{')} }

// closeObject returns the object that newObject began.
func (w *writer) closeObject() []byte { return append(w.buf, '}') }

// overlay returns the members of both objects. Those of top replace those of base.
func overlay(base, top []byte) []byte {
	w := newObject()
	eachMember(base, func(key, value []byte) {
		if rawjson.Get(top, string(key)) == nil {
			w.add(`?:?`, string(key), value)
		}
	})
	eachMember(top, func(key, value []byte) { w.add(`?:?`, string(key), value) })
	return w.closeObject()
}
