package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/kube"
)

// fileEndings mark an argument as a path, though Kubernetes would allow them in a name.
var fileEndings = []string{
	".churn", ".zip", ".tar", ".tgz", ".gz", ".zst", ".bz2", ".xz",
	".pb", ".pprof", ".prof", ".out", ".trace", ".prom",
	".json", ".jsonl", ".yaml", ".yml", ".log", ".txt",
}

// workloadOf returns the reading of an argument as TYPE/NAME, if it has one.
func workloadOf(arg string) (kube.Workload, bool) {
	if !strings.Contains(arg, "/") || looksLikeFile(arg) {
		return kube.Workload{}, false
	}
	w, err := kube.ParseWorkload(arg)
	return w, err == nil
}

func looksLikeFile(arg string) bool {
	return slices.Contains(fileEndings, strings.ToLower(filepath.Ext(arg))) ||
		filepath.IsAbs(arg) || strings.HasPrefix(arg, ".") || strings.HasPrefix(arg, "~") ||
		strings.HasSuffix(arg, "/") || strings.Count(arg, "/") > 1 || strings.Contains(arg, `\`)
}

// objectOf returns the reading of an argument as an object of any other type, if it has one.
// Where the type is a folder's name, the argument is a mistyped path.
func objectOf(arg string) (kube.Named, bool) {
	named, ok := kube.ParseNamed(arg)
	_, err := os.Lstat(filepath.Dir(arg))
	// Workloads' names are checked more strictly, and a bad one is no other object's.
	_, isWorkload := workloadOf(named.Type + "/name")
	return named, ok && err != nil && !isWorkload && !looksLikeFile(arg)
}

// arguments are a command's, by what they name.
type arguments struct {
	paths     []string
	workloads []kube.Workload
	objects   []kube.Named
}

// classify sorts arguments into paths, workloads and other objects. A bare name that is not on
// disk is a pod's only if bareIsPod: without a namespace it is more often a mistyped folder.
func classify(args []string, bareIsPod bool) (a arguments, err error) {
	for i, arg := range args {
		workload, isWorkload := workloadOf(arg)
		object, isObject := objectOf(arg)
		_, err := os.Lstat(arg)
		switch onDisk := err == nil; {
		case arg == "":
			return a, errors.New("an argument is empty: name a file, a folder or a workload")
		case arg == "-" && slices.Contains(a.paths, "-"):
			return a, errors.New("standard input can be read only once: pass - once")
		case onDisk && isWorkload:
			return a, fmt.Errorf("%s is both a path and a workload: write ./%[1]s for the path, or %s for the workload", arg, otherSpelling(arg, workload))
		case onDisk || arg == "-":
			a.paths = append(a.paths, arg)
		case isWorkload:
			a.workloads = append(a.workloads, workload)
		case isObject:
			a.objects = append(a.objects, object)
		case looksLikeFile(arg) || errors.Is(err, fs.ErrPermission):
			return a, pathError(arg, err)
		case strings.Contains(arg, "/"):
			return a, neitherError(arg, err)
		default:
			if i+1 < len(args) {
				if _, ok := workloadOf(arg + "/" + args[i+1]); ok {
					return a, fmt.Errorf("write a workload as one word: %s/%s", arg, args[i+1])
				}
			}
			pod, parseErr := kube.ParseWorkload("pod/" + arg)
			if parseErr != nil {
				return a, pathError(arg, err)
			}
			if !bareIsPod {
				return a, fmt.Errorf("%s: no such file or folder; check the path, or for a workload write deploy/%[1]s or pod/%[1]s", arg)
			}
			a.workloads = append(a.workloads, pod)
		}
	}
	return a, nil
}

// otherSpelling names the same workload in a way that is not the same path.
func otherSpelling(arg string, w kube.Workload) string {
	kind := strings.ToLower(w.Kind)
	if strings.HasPrefix(strings.ToLower(arg), kind+"/") {
		kind += "s"
	}
	return kind + "/" + w.Name
}

func pathError(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: no such file or folder; check the path", path)
	}
	return fmt.Errorf("%s: %w; check the path and its permissions", path, errors.Unwrap(err))
}

// neitherError is for A/B that can name no object.
func neitherError(arg string, statErr error) error {
	if _, err := os.Lstat(filepath.Dir(arg)); err == nil {
		return pathError(arg, statErr)
	}
	_, err := kube.ParseWorkload(arg)
	return fmt.Errorf("%s: no such file or folder, and not a workload either (%w)", arg, err)
}
