// Command worker processes workflows from Kafka until it is stopped.
package main

import (
	"os"

	"example.com/weir/internal/cli"
)

func main() { os.Exit(cli.Worker()) }
