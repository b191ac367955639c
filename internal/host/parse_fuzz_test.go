package host

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func FuzzOutputs(f *testing.F) {
	for _, seed := range []string{"", "a=1\na=2\n", "a=1\r\n", "key<<END\nx\n\ny\nEND\nb=\n", "key<<END\nnever closed", "a<<", "secret\nQUJD=\n", "a=\x00\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		outputs, history, err := parseOutputs(content)
		const end = "the-end-of-a-value"
		var written strings.Builder
		for name, value := range outputs {
			if !slices.Contains(history[name], value) || !strings.Contains(content, value) {
				t.Fatalf("%s is %q, which would not be masked or was never written", name, value)
			}
			fmt.Fprintf(&written, "%s<<%s\n%s\n%[2]s\n", name, end, value)
		}
		if err != nil || strings.Contains(content, end) || written.Len() > maxOutputBytes {
			return
		}
		if again, _, err := parseOutputs(written.String()); err != nil || !maps.Equal(again, outputs) {
			t.Fatalf("%q is read back as %q: %v", outputs, again, err)
		}
	})
}

// Whatever a script has written, its receipt alone says how it ended.
func FuzzReceipt(f *testing.F) {
	for _, receipt := range []string{"", "exited 0", "exited 386", "timeout 143", "exited", "exited -1", "exited 0 0", "exited 99999999999999999999"} {
		f.Add(receipt, "a=1\n", "whole\nexited 0\n<end of work.a>late")
	}
	f.Add("exited 1", "exited 0\n", "cut\n<end of work.b>")
	f.Fuzz(func(t *testing.T, receipt, outputs, log string) {
		const nonce = "NEVERONTHEHOST"
		// A torn answer must not crash either.
		_, _ = parseReport(reply{output: []byte(receipt + outputs + log)}, nonce, "id")
		if strings.Contains(receipt, "\n") || strings.Contains(receipt+outputs, nonce) {
			return
		}
		found, err := parseReport(reply{output: []byte("work.a\nboot\n" + receipt + "\n" + outputs + nonce + log)}, nonce, "id")
		if err != nil || found.outputs != outputs || !strings.Contains(log, string(found.log)) || found.exitCode > 255 {
			t.Fatalf("got %+v: %v", found, err)
		}
		result := (&run{machine: &Machine{pool: NewPool(Settings{})}}).judge(found, "boot")
		code, exited := strings.CutPrefix(receipt, "exited ")
		if result.Outcome == Succeeded && (!exited || strings.Trim(code, "+-0") != "") {
			t.Fatalf("the receipt %q counts as a success", receipt)
		}
	})
}

func FuzzSurvey(f *testing.F) {
	for _, seed := range []string{"", "N\n{}\nN\n", "N\nN\n2+db.start~1+1.run work.a boot upload.1\n1+a.run \n*.run\n", "N\nN\nN\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, output string) {
		seen, err := Survey{Markers: []string{"shop"}, Space: "space"}.read(output, "N")
		if err == nil && (len(seen.Markers) != 1 || !slices.IsSorted(seen.Runs)) {
			t.Fatalf("got %+v", seen)
		}
		for _, id := range seen.Runs {
			if !strings.Contains(output, id+".run") {
				t.Fatalf("the run %q has no claim", id)
			}
		}
	})
}
