package safetext

import (
	"encoding/json"
	"testing"
)

func TestJSONHidesNothingAndDecodesTheSame(t *testing.T) {
	const text = "é\x1b\x7f\u009b\u202e\U000e0041\n"
	encoded, err := json.MarshalIndent([]string{text}, "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	safe := JSON(encoded)
	if safe != Block(safe) {
		t.Errorf("%q is not safe to print", safe)
	}
	var decoded []string
	if err := json.Unmarshal([]byte(safe), &decoded); err != nil || decoded[0] != text {
		t.Errorf("decoded %q, %v; want %q", decoded, err, text)
	}
}
