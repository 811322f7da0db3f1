//go:build node

package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/churnctl/churnctl/deploy/image"
	"github.com/churnctl/churnctl/lab/cluster"
	"github.com/churnctl/churnctl/lab/scenario"
)

const (
	root          = "../.."
	productImage  = "registry.example/churnctl:lab"
	operatorImage = "registry.example/" + scenario.Operator + ":v1.0.0"
	// builtVariable names the folder of the programs. It is set only on the node.
	builtVariable = "LAB_BUILT"
)

var lab *scenario.Lab

// TestMain builds everything, and then runs this same program on a node.
func TestMain(m *testing.M) {
	run := startNode
	if os.Getenv(builtVariable) != "" {
		run = func() error { return runOnNode(m) }
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func startNode() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "churn-node-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := build(ctx, dir); err != nil {
		return err
	}
	node := exec.Command(filepath.Join(dir, "node"), "-image", dir+"/product.tar", "-image", dir+"/operator.tar")
	node.Args = append(node.Args, os.Args...)
	node.Env, node.Stdout, node.Stderr = append(os.Environ(), builtVariable+"="+dir), os.Stdout, os.Stderr
	p, err := cluster.StartProcess(node)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { p.Signal(os.Interrupt) })
	return p.Wait()
}

func build(ctx context.Context, dir string) error {
	if err := image.Compile(ctx, root, dir, "-s -w", "./cmd/...", "./lab/operator", "./lab/node"); err != nil {
		return err
	}
	if err := errors.Join(os.Rename(dir+"/operator", dir+"/manager"), os.WriteFile(dir+"/kubeconfig", []byte(cluster.PodKubeconfig), 0o600)); err != nil {
		return err
	}
	product, err := image.Product(runtime.GOARCH, "lab", dir+"/churn-agent", dir+"/churn-server")
	if err != nil {
		return err
	}
	operator, err := image.New(runtime.GOARCH, v1.Config{}, dir+"/manager", dir+"/kubeconfig")
	if err != nil {
		return err
	}
	return errors.Join(image.Save(dir+"/product.tar", productImage, product), image.Save(dir+"/operator.tar", operatorImage, operator))
}

func runOnNode(m *testing.M) error {
	if err := os.Setenv("PATH", os.Getenv(builtVariable)+":"+os.Getenv("PATH")); err != nil {
		return err
	}
	c, err := cluster.Join(os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	defer c.Stop()
	if lab, err = scenario.Install(context.Background(), c, ""); err != nil {
		return err
	}
	m.Run()
	return nil
}
