package agent

import (
	"bufio"
	"bytes"
	"encoding/json"
	"testing"
)

func FuzzReadAnswer(f *testing.F) {
	for _, seed := range []string{
		`{"command":"ls","model":"m","input_tokens":1,"output_tokens":2}`, "\uFEFF\r\n{\"done\":true}\r\n",
		`{"command":"\u0000"}`, `{"input_tokens":1e99,"done":true}`, "null", "[[[[", "\xff\n",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		action, err := readAnswer(bufio.NewReaderSize(bytes.NewReader(data), 16))
		if err != nil {
			return
		}
		if err := action.validate(); err != nil {
			t.Fatalf("accepted %+v: %v", action, err)
		}
		line, _ := json.Marshal(action)
		if again, err := parseAnswer(line); again != action || err != nil {
			t.Fatalf("%+v came back as %+v, %v", action, again, err)
		}
	})
}
