// Command profiled is weir, and also writes a CPU profile into the folder $PROFILES.
package main

import (
	"log"
	"os"
	"runtime/pprof"

	"example.com/weir/internal/cli"
)

func main() {
	file, err := os.CreateTemp(os.Getenv("PROFILES"), "*.pprof")
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		log.Fatal(err)
	}
	status := cli.Weir()
	pprof.StopCPUProfile()
	os.Exit(status)
}
