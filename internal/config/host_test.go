package config

import (
	"strconv"
	"testing"
)

func TestFormsOfHostKey(t *testing.T) {
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
	for text, valid := range map[string]bool{
		"\ufeff" + key + " root@box\r\n":                     true,
		"# box:22 SSH-2.0\nbox " + key + "\n[box]:23 " + key: true,
		"@cert-authority *.example " + key:                   true,
		"@revoked * " + key:                                  false,
	} {
		if _, problems := Assembly(edited(t, "hosts/a/host_key="+strconv.Quote(text)), nil); (problems == nil) != valid {
			t.Errorf("%q: %v", text, problems)
		}
	}
}
