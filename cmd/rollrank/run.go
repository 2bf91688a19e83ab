package main

import (
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"rollrank/internal/service"
)

// The garbage collector keeps the process under 256 MiB where the work allows, and seldom runs below that.
const (
	defaultMemoryLimit = 200 << 20
	defaultGCPercent   = 400
)

func newRunCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "run",
		Short: "Count events from Kafka onto the boards",
		Long:  "Count events from Kafka onto the boards, and serve the read API, the page and the metrics.\nSIGTERM drains, commits and leaves the group.",
		Args:  namedArgs(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			if os.Getenv("GOMEMLIMIT") == "" {
				debug.SetMemoryLimit(defaultMemoryLimit)
				if os.Getenv("GOGC") == "" {
					debug.SetGCPercent(defaultGCPercent)
				}
			}
			useTestClocks(&cfg.Store)
			service.Version = currentBuild().Version
			return service.Run(cmd.Context(), cfg, newLogger(cmd, cfg))
		},
	}
}
