package deerflow

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

type kind int

const (
	kindNull kind = iota
	kindBool
	kindInt
	kindFloat
	kindText
	// kindNested is a list or an object, kept as its JSON.
	kindNested
)

// A Value is one field of a row. It prints and compares as it would in Python,
// which decides the bytes and the order of a summary. The zero Value is null.
type Value struct {
	kind   kind
	text   string
	number float64
}

// Text returns a string.
func Text(text string) Value { return Value{kind: kindText, text: text} }

// Int returns an integer.
func Int(n int) Value { return Value{kind: kindInt, text: strconv.Itoa(n), number: float64(n)} }

// Bool returns True or False.
func Bool(b bool) Value {
	if b {
		return Value{kind: kindBool, text: "True", number: 1}
	}
	return Value{kind: kindBool, text: "False"}
}

// Rounded returns x to the given decimals, from its exact value, with ties to even.
func Rounded(x float64, decimals int) Value {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'f', decimals, 64), 64) // It reads what FormatFloat writes.
	return Value{kind: kindFloat, number: x}
}

// parseValue takes valid JSON.
func parseValue(raw json.RawMessage) (Value, error) {
	switch raw[0] {
	case 'n':
		return Value{}, nil
	case 't', 'f':
		return Bool(raw[0] == 't'), nil
	case '"':
		var text string
		err := json.Unmarshal(raw, &text)
		return Text(text), err
	case '[', '{':
		var compact bytes.Buffer
		err := json.Compact(&compact, raw)
		return Value{kind: kindNested, text: compact.String()}, err
	}
	number, err := strconv.ParseFloat(string(raw), 64)
	switch {
	case err != nil:
		return Value{}, fmt.Errorf("%.20s is too large a number", raw)
	case bytes.ContainsAny(raw, ".eE"):
		return Value{kind: kindFloat, number: number}, nil
	}
	return Value{kind: kindInt, text: string(raw), number: number}, nil
}

// IsNull reports whether the value is null.
func (v Value) IsNull() bool { return v.kind == kindNull }

// IsText reports whether the value is a string.
func (v Value) IsText() bool { return v.kind == kindText }

func (v Value) isNumber() bool { return v.kind == kindInt || v.kind == kindFloat }

// String is Python's str.
func (v Value) String() string {
	switch v.kind {
	case kindNull:
		return "None"
	case kindFloat:
		return floatText(v.number)
	}
	return v.text
}

// Identity is the same for values that Python holds equal, such as 600 and 600.0.
func (v Value) Identity() string {
	const exactIntegers = 1 << 53
	if (v.isNumber() || v.kind == kindBool) && math.Abs(v.number) < exactIntegers {
		return floatText(v.number + 0) // Adding zero turns -0 into 0.
	}
	return v.Repr()
}

// Repr is Python's repr.
func (v Value) Repr() string {
	if v.kind != kindText {
		return v.String()
	}
	quote := '\''
	if strings.Contains(v.text, "'") && !strings.Contains(v.text, `"`) {
		quote = '"'
	}
	out := []rune{quote}
	for _, r := range v.text {
		var spelled string
		switch {
		case r == quote || r == '\\':
			spelled = `\` + string(r)
		case unicode.IsPrint(r):
			spelled = string(r)
		case r <= 0xff && !strings.ContainsRune("\t\n\r", r):
			spelled = fmt.Sprintf(`\x%02x`, r)
		default:
			spelled = strings.Trim(strconv.QuoteRuneToASCII(r), "'")
		}
		out = append(out, []rune(spelled)...)
	}
	return string(append(out, quote))
}

// JSON is what Python's json module writes, which is all ASCII.
func (v Value) JSON() string {
	switch v.kind {
	case kindNull:
		return "null"
	case kindBool:
		return strings.ToLower(v.text)
	case kindText:
		return asciiJSON(v.text)
	}
	return v.String()
}

func asciiJSON(text string) string {
	const special, letters = "\"\\\b\f\n\r\t", `"\bfnrt`
	out := []byte{'"'}
	for _, unit := range utf16.Encode([]rune(text)) {
		switch at := strings.IndexRune(special, rune(unit)); {
		case at >= 0:
			out = append(out, '\\', letters[at])
		case unit < ' ' || unit > '~':
			out = fmt.Appendf(out, `\u%04x`, unit)
		default:
			out = append(out, byte(unit))
		}
	}
	return string(append(out, '"'))
}

// floatText is the shortest text that reads back as x, in Python's notation.
func floatText(x float64) string {
	if size := math.Abs(x); size != 0 && (size < 1e-4 || size >= 1e16) {
		return strconv.FormatFloat(x, 'e', -1, 64)
	}
	text := strconv.FormatFloat(x, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}
