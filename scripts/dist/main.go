// Command dist builds the registry's archives, manifest and checksums into dist/.
//
//	go run ./scripts/dist VERSION OS_ARCH...
package main

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const project = "terraform-provider-concerto"

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: dist VERSION OS_ARCH...")
	}
	if err := release(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func release(version string, platforms []string) error {
	if err := os.RemoveAll("dist"); err != nil {
		return err
	}
	if err := os.Mkdir("dist", 0o755); err != nil {
		return err
	}
	var sums bytes.Buffer
	publish := func(suffix string, content []byte) error {
		name := project + "_" + version + "_" + suffix
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(content), name)
		fmt.Println("dist/" + name)
		return os.WriteFile(filepath.Join("dist", name), content, 0o644)
	}
	for _, platform := range platforms {
		content, err := archive(version, platform)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		if err := publish(platform+".zip", content); err != nil {
			return err
		}
	}
	manifest, err := os.ReadFile("terraform-registry-manifest.json")
	if err != nil {
		return err
	}
	if err := publish("manifest.json", manifest); err != nil {
		return err
	}
	return publish("SHA256SUMS", bytes.Clone(sums.Bytes()))
}

func archive(version, platform string) ([]byte, error) {
	goos, goarch, _ := strings.Cut(platform, "_")
	name := project + "_v" + version
	if goos == "windows" {
		name += ".exe"
	}
	dir := filepath.Join("dist", platform)
	defer os.RemoveAll(dir)
	build := exec.CommandContext(context.Background(), "go", "build", "-trimpath",
		"-ldflags", "-s -w -X main.version="+version, "-o", filepath.Join(dir, name), ".")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch), os.Stderr
	if err := build.Run(); err != nil {
		return nil, err
	}
	var content bytes.Buffer
	writer := zip.NewWriter(&content)
	if err := writer.AddFS(os.DirFS(dir)); err != nil {
		return nil, err
	}
	err := writer.Close()
	return content.Bytes(), err
}
