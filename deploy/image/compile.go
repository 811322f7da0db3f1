package image

import (
	"context"
	"fmt"
	"go/build"
	"os/exec"
	"path/filepath"
)

// StaticFlags returns the linker flags with which this machine's programs run
// in an image that has no C library. A release turns cgo off instead, but that
// would compile again nearly all that the tests have compiled.
func StaticFlags() string {
	if build.Default.CgoEnabled {
		return "-linkmode=external -extldflags=-static"
	}
	return ""
}

// Compile links packages of the module in dir as static programs for this
// machine, from the build cache, and puts them in the folder out.
func Compile(ctx context.Context, dir, out, ldflags string, packages ...string) error {
	out, err := filepath.Abs(out)
	if err != nil {
		return err
	}
	args := []string{"build", "-C", dir, "-o", out + string(filepath.Separator), "-ldflags", StaticFlags() + " " + ldflags}
	if output, err := exec.CommandContext(ctx, "go", append(args, packages...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, output)
	}
	return nil
}
