// Package command is Weir's command line, for a program that has registered steps,
// aggregators or formats of its own. Each function reads os.Args and returns the
// exit status.
package command

import "example.com/weir/internal/cli"

// Weir runs the weir command, which also has the other two as subcommands.
func Weir() int { return cli.Weir() }

// Collector runs the collector command.
func Collector() int { return cli.Collector() }

// Worker runs the worker command.
func Worker() int { return cli.Worker() }
