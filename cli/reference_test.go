package cli

import (
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/churnctl/churnctl/cli/internal/source"
)

var update = flag.Bool("update", false, "rewrite docs/commands.md")

func TestCommandReferenceIsCurrent(t *testing.T) {
	const path = "../docs/commands.md"
	want := reference(newRoot(newApp(nil, io.Discard, io.Discard)))
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Errorf("%s is stale; run go test ./cli -run CommandReference -update (-want +got):\n%s", path, diff)
	}
}

// Each example must name a command and flags that exist, with the right number of arguments.
func TestExamplesParse(t *testing.T) {
	for _, cmd := range newRoot(newApp(nil, io.Discard, io.Discard)).Commands() {
		examples := 0
		for line := range strings.Lines(cmd.Example) {
			_, call, found := strings.Cut(line, "churnctl ")
			if !found || !strings.HasPrefix(line, "  churnctl ") && !strings.Contains(line, "<(") {
				continue
			}
			call, _, _ = strings.Cut(call, ` --reason "`)
			examples++
			sub, args, err := newRoot(newApp(nil, io.Discard, io.Discard)).Find(strings.Fields(call))
			if err == nil {
				err = sub.ParseFlags(args)
			}
			if err == nil {
				err = sub.ValidateArgs(sub.Flags().Args())
			}
			if err != nil {
				t.Errorf("churnctl %s: %v", call, err)
			}
		}
		if examples == 0 {
			t.Errorf("%s has no example", cmd.Name())
		}
	}
}

var sharedGroups = []source.Group{source.Scope, source.Live, source.Server, source.Kubeconfig}

// reference says once what the commands' help repeats.
func reference(root *cobra.Command) string {
	var commands []*cobra.Command
	for _, group := range root.Groups() {
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID {
				commands = append(commands, cmd)
			}
		}
	}
	analyze, _, _ := root.Find([]string{"analyze"})

	var b strings.Builder
	b.WriteString("<!-- Generated from the commands' help: go test ./cli -run CommandReference -update -->\n\n")
	fmt.Fprintf(&b, "# Commands\n\n%s\n", prose(root.Long))
	b.WriteString("\nA flag that does not apply to the source is refused. Colour is used only on a terminal, and not when `NO_COLOR` is set.\n")
	flagTable(&b, root.PersistentFlags())
	described := map[string]bool{}

	for _, cmd := range commands {
		fmt.Fprintf(&b, "\n## %s\n\n`%s`\n\n", cmd.Name(), strings.TrimSuffix(cmd.UseLine(), " [flags]"))
		long := cmd.Short + "."
		if cmd.Long != "" {
			long = strings.ReplaceAll(cmd.Long, "\n\n"+sourceHelp, "")
		}
		fmt.Fprintf(&b, "%s\n\n```sh\n%s\n```\n", prose(long), strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n")[1:])
		ownFlags(&b, flagsOf(cmd, ""), described)
		var shared []string
		for _, group := range sharedGroups {
			own := flagsOf(cmd, group)
			if !own.HasFlags() {
				continue
			}
			link := fmt.Sprintf("[%s](#%s-flags)", strings.ToLower(string(group)), strings.ToLower(strings.ReplaceAll(string(group), " ", "-")))
			var lacking []string
			flagsOf(analyze, group).VisitAll(func(f *pflag.Flag) {
				if own.Lookup(f.Name) == nil {
					lacking = append(lacking, "`--"+f.Name+"`")
				}
			})
			if len(lacking) > 0 {
				link += " (without " + strings.Join(lacking, ", ") + ")"
			}
			shared = append(shared, link)
		}
		if len(shared) > 0 {
			fmt.Fprintf(&b, "\nShared flags: %s.\n", strings.Join(shared, ", "))
		}
	}
	for _, group := range sharedGroups {
		fmt.Fprintf(&b, "\n## %s flags\n", group)
		if group == source.Kubeconfig {
			b.WriteString("\nThese are kubectl's own flags, such as `--kubeconfig`, `--context` and `--as`. " +
				"kubectl's `--server` is spelled `--kube-server` here.\n")
			continue
		}
		flagTable(&b, flagsOf(analyze, group))
	}
	return b.String()
}

// ownFlags describes a command's flags, and only names those that mean the same in an earlier command.
func ownFlags(b *strings.Builder, flags *pflag.FlagSet, described map[string]bool) {
	fresh := pflag.NewFlagSet("", pflag.ContinueOnError)
	fresh.SortFlags = flags.SortFlags
	var repeated []string
	flags.VisitAll(func(f *pflag.Flag) {
		if key := f.Name + " " + f.Usage; described[key] {
			repeated = append(repeated, "`--"+f.Name+"`")
		} else {
			described[key] = true
			fresh.AddFlag(f)
		}
	})
	flagTable(b, fresh)
	if len(repeated) > 0 {
		fmt.Fprintf(b, "\nAs above: %s.\n", strings.Join(repeated, ", "))
	}
}

// prose turns help into Markdown: indented paragraphs become code.
func prose(help string) string {
	paragraphs := strings.Split(help, "\n\n")
	for i, p := range paragraphs {
		if strings.HasPrefix(p, "  ") {
			paragraphs[i] = "```text\n" + strings.ReplaceAll("\n"+p, "\n  ", "\n")[1:] + "\n```"
		} else {
			paragraphs[i] = codeFlags(p)
		}
	}
	return strings.Join(paragraphs, "\n\n")
}

func codeFlags(text string) string {
	words := strings.Fields(text)
	for i, word := range words {
		if name := strings.TrimRight(word, ",.;:)"); strings.HasPrefix(name, "-") || strings.Contains(name, "_") {
			words[i] = "`" + name + "`" + word[len(name):]
		}
	}
	return strings.Join(words, " ")
}

func flagTable(b *strings.Builder, flags *pflag.FlagSet) {
	if !flags.HasFlags() {
		return
	}
	b.WriteString("\n| Flag | Meaning |\n|---|---|\n")
	flags.VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + strings.ToUpper(value))
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, f.DefValue) {
			usage += " (default: " + f.DefValue + ")"
		}
		fmt.Fprintf(b, "| `%s` | %s |\n", name, codeFlags(usage))
	})
}
