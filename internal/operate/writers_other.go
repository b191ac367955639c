//go:build !unix

package operate

import "os"

// Here no interrupt ends a wrapper before its Terraform.

func markWriters(*os.File) error { return nil }

func awaitWriters(*os.File) error { return nil }
