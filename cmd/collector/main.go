// Command collector collects a workflow's files into Kafka.
package main

import (
	"os"

	"example.com/weir/internal/cli"
)

func main() { os.Exit(cli.Collector()) }
