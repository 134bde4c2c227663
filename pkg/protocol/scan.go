package protocol

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	code "github.com/vmihailenco/msgpack/v5/msgpcode"
)

const (
	maxDepth  = 16
	maxValues = 1 << 17
)

var errCutShort = errors.New("malformed message: it is cut short")

// scan checks, without recursion or allocation, that data is exactly one msgpack
// map within the limits. The library would allocate any length that is declared.
func scan(data []byte) error {
	if len(data) > MaxMessageBytes {
		return fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, len(data), MaxMessageBytes)
	}
	if len(data) == 0 || !isMap(data[0]) {
		return errors.New("malformed message: it is not a map")
	}
	// owed[d] is how many values the open container at depth d has yet to show.
	owed, depth, values := [maxDepth + 1]int{1}, 0, 1
	for depth >= 0 {
		if owed[depth] == 0 {
			depth--
			continue
		}
		owed[depth]--
		size, children, err := measure(data)
		if err != nil {
			return err
		}
		data = data[size:]
		if children == 0 {
			continue
		}
		if values += children; values > maxValues {
			return fmt.Errorf("%w: it has more than %d values", ErrTooLarge, maxValues)
		}
		if depth++; depth > maxDepth {
			return fmt.Errorf("malformed message: it is nested more than %d deep", maxDepth)
		}
		owed[depth] = children
	}
	if len(data) > 0 {
		return errors.New("malformed message: bytes follow its end")
	}
	return nil
}

func isMap(c byte) bool { return code.IsFixedMap(c) || c == code.Map16 || c == code.Map32 }

// A layout says what follows a type byte: fixed bytes, and a length that counts
// bytes or, in a container, entries of so many values each.
type layout struct{ fixed, lengthBytes, valuesPerEntry int }

var layouts = map[byte]layout{
	code.Nil: {}, code.False: {}, code.True: {},
	code.Uint8: {fixed: 1}, code.Uint16: {fixed: 2}, code.Uint32: {fixed: 4}, code.Uint64: {fixed: 8},
	code.Int8: {fixed: 1}, code.Int16: {fixed: 2}, code.Int32: {fixed: 4}, code.Int64: {fixed: 8},
	code.Float: {fixed: 4}, code.Double: {fixed: 8},
	code.Str8: {lengthBytes: 1}, code.Str16: {lengthBytes: 2}, code.Str32: {lengthBytes: 4},
	code.Bin8: {lengthBytes: 1}, code.Bin16: {lengthBytes: 2}, code.Bin32: {lengthBytes: 4},
	code.FixExt1: {fixed: 2}, code.FixExt2: {fixed: 3}, code.FixExt4: {fixed: 5}, code.FixExt8: {fixed: 9}, code.FixExt16: {fixed: 17},
	code.Ext8: {1, 1, 0}, code.Ext16: {1, 2, 0}, code.Ext32: {1, 4, 0},
	code.Array16: {0, 2, 1}, code.Array32: {0, 4, 1}, code.Map16: {0, 2, 2}, code.Map32: {0, 4, 2},
}

// measure returns the size of the first value without its children, and their number.
func measure(data []byte) (size, children int, err error) {
	if len(data) == 0 {
		return 0, 0, errCutShort
	}
	var (
		first  = data[0]
		shape  layout
		length int64
	)
	switch {
	case code.IsFixedNum(first):
	case code.IsFixedString(first):
		length = int64(first & code.FixedStrMask)
	case code.IsFixedArray(first):
		shape.valuesPerEntry, length = 1, int64(first&code.FixedArrayMask)
	case code.IsFixedMap(first):
		shape.valuesPerEntry, length = 2, int64(first&code.FixedMapMask)
	default:
		var known bool
		if shape, known = layouts[first]; !known {
			return 0, 0, fmt.Errorf("malformed message: %#x is no msgpack type", first)
		}
	}
	if size = 1 + shape.lengthBytes + shape.fixed; size > len(data) {
		return 0, 0, errCutShort
	}
	for _, b := range data[1 : 1+shape.lengthBytes] {
		length = length<<8 | int64(b)
	}
	switch {
	case length > int64(len(data)-size):
		return 0, 0, errCutShort
	case !isFinite(data):
		return 0, 0, errors.New("malformed message: a number is NaN or infinite")
	case shape.valuesPerEntry > 0:
		return size, int(length) * shape.valuesPerEntry, nil
	}
	return size + int(length), 0, nil
}

func isFinite(value []byte) bool {
	var number float64
	switch value[0] {
	case code.Float:
		number = float64(math.Float32frombits(binary.BigEndian.Uint32(value[1:])))
	case code.Double:
		number = math.Float64frombits(binary.BigEndian.Uint64(value[1:]))
	}
	return !math.IsNaN(number) && !math.IsInf(number, 0)
}
