// Command weir turns files of usage records into exactly-once totals.
package main

import (
	"os"

	"example.com/weir/internal/cli"
)

func main() { os.Exit(cli.Weir()) }
