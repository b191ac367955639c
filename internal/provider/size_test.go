package provider

import (
	"encoding/base64"
	"math/rand/v2"
	"strings"
	"testing"

	"terraform-provider-concerto/internal/config"
)

func TestOnlyAnAssemblyThatCouldNotBePlannedAgainIsTooLarge(t *testing.T) {
	noise := make([]byte, 39<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for text, refused := range map[string]bool{base64.StdEncoding.EncodeToString(noise): true, strings.Repeat("a", 52<<20): false} {
		arguments, configured := config.MapValue(attributes{"instances": config.StringValue(text)}), object{}
		if err := configured.set(arguments); err != nil {
			t.Fatal(err)
		}
		if problems := checkSize(configured, arguments); problems.Failed() != refused {
			t.Errorf("52 MiB that begin with %.4s: %v", text, problems)
		}
	}
}
