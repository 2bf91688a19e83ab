package main

import (
	"encoding/json"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"rollrank/internal/config"
	"rollrank/ranking/store"
)

const configFlag = "config"

func loadConfig(cmd *cobra.Command) (*config.Config, error) {
	return config.Load(cmd.Flag(configFlag).Value.String())
}

// newLogger also becomes the default logger, where libraries write.
func newLogger(cmd *cobra.Command, cfg *config.Config) *slog.Logger {
	logger := cfg.Log.NewLogger(cmd.ErrOrStderr())
	slog.SetDefault(logger)
	return logger
}

// openStore loads the configuration and opens its store, which the caller closes.
func openStore(cmd *cobra.Command) (*store.Store, *config.Config, error) {
	cfg, err := loadConfig(cmd)
	if err != nil {
		return nil, nil, err
	}
	options := cfg.Store
	options.Logger = newLogger(cmd, cfg)
	db, err := store.Open(options)
	return db, cfg, err
}

func addJSONFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print JSON")
}

// printJSON writes one value on one line of standard output.
func printJSON[Value any](cmd *cobra.Command, value Value) error {
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// namedArgs demands exactly these arguments, and names the ones that are missing.
func namedArgs(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return usagef("missing %s", strings.Join(names[len(args):], " and "))
		case len(args) > len(names):
			return usagef("unexpected argument %q", args[len(names)])
		default:
			return nil
		}
	}
}

// completeBoard offers the configured boards for a command's first argument.
func completeBoard(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []cobra.Completion
	if cfg, err := loadConfig(cmd); err == nil && len(args) == 0 {
		for _, board := range cfg.Store.Boards {
			names = append(names, board.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// isTerminal takes one of a command's streams.
func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
