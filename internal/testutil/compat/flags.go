package compat

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Flags lists each way to call a command and those below it: by name, by alias
// and with each flag. A flag that needs a value is followed by VALUE.
func Flags(cmd *cobra.Command) []string {
	path := cmd.CommandPath()
	names := []string{path}
	for _, alias := range cmd.Aliases {
		names = append(names, cmd.Parent().CommandPath()+" "+alias)
	}
	add := func(f *pflag.Flag) {
		value := ""
		if f.NoOptDefVal == "" {
			value = " VALUE"
		}
		names = append(names, path+" --"+f.Name+value)
		if f.Shorthand != "" {
			names = append(names, path+" -"+f.Shorthand+value)
		}
	}
	cmd.LocalFlags().VisitAll(add)
	cmd.InheritedFlags().VisitAll(add)
	for _, sub := range cmd.Commands() {
		names = append(names, Flags(sub)...)
	}
	return names
}
