package fleet

import (
	"os"
	"strings"
	"testing"
)

// The markers in testdata belong to the sample records of the same formats. They must never change.
func TestMarkersOfEveryFormatOpenWhole(t *testing.T) {
	for file, stamp := range map[string]string{
		"marker1.json": "2:69823e94c3eceb05b3945058e5888261",
		"marker3.json": "2:b06cc2ee23bbb9c4951f19a341a0a58d",
		"marker2.json": "3:99079a597d837ffb7028ed2a820a7bcc",
	} {
		text, err := os.ReadFile("testdata/" + file)
		if err != nil {
			t.Fatal(err)
		}
		m, err := parseMarker(string(text))
		if err != nil || !m.holds() || m.stamp() != stamp || m.String() != strings.TrimSpace(string(text)) {
			t.Errorf("%s opens as %s, %v", file, m, err)
		}
	}
}

func TestBadMarkersAreRefused(t *testing.T) {
	for text, want := range map[string]string{`{"format":4}`: "format version 4", `{"format":`: "damaged"} {
		if _, err := parseMarker(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
