package provider

import (
	"compress/flate"
	"fmt"

	"terraform-provider-concerto/internal/config"
	"terraform-provider-concerto/internal/diag"
)

// A call from Terraform holds the arguments three times and the record twice, and may have 256 MiB. The rest is left
// for the results.
const maxTotalBytes = 240 << 20

// checkSize refuses an assembly that could be deployed, but never planned again.
func checkSize(configured object, arguments config.Value) diag.List {
	size := 0
	for _, name := range argumentNames {
		size += len(configured[name])
	}
	// The record is in base64, so at worst it takes a third more than the arguments.
	if 3*size+2*(size*4/3) <= maxTotalBytes {
		return nil
	}
	record := packedSize(arguments) * 4 / 3
	if 3*size+2*record <= maxTotalBytes {
		return nil
	}
	return diag.Fail("The assembly is too large", fmt.Sprintf(
		"Its arguments have %d MiB, and its record would have %d MiB. Terraform could not plan it again, since three times the first "+
			"and twice the second may add up to %d MiB at most. Give large files `kind = \"upload\"`, or split the assembly.",
		size>>20, record>>20, maxTotalBytes>>20))
}

type byteCount int

func (c *byteCount) Write(p []byte) (int, error) {
	*c += byteCount(len(p))
	return len(p), nil
}

// packedSize compresses each distinct text once, as a record does.
func packedSize(v config.Value) int {
	var count byteCount
	packer, _ := flate.NewWriter(&count, flate.BestSpeed) // The level is valid, and counting cannot fail.
	seen := map[string]bool{}
	var pack func(config.Value)
	pack = func(v config.Value) {
		if !seen[v.Text] {
			seen[v.Text] = true
			_, _ = packer.Write([]byte(v.Text))
		}
		for _, item := range v.Items {
			pack(item)
		}
	}
	pack(v)
	_ = packer.Close()
	return int(count)
}
