package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"rollrank/internal/config"
	"rollrank/ranking/store"
)

func commands() []*cobra.Command {
	return []*cobra.Command{
		newDemoCommand(),
		newGenerateCommand(),
		newTopCommand(),
		newRankCommand(),
		newExportCommand(),
		newRunCommand(),
		newStatusCommand(),
		newOffsetsCommand(),
		newDropCommand(),
		newCheckCommand(),
		newSendCommand(),
		newRedriveCommand(),
		newVersionCommand(),
	}
}

const (
	exitFailure = 1
	exitUsage   = 2
)

// execute runs one command line and returns its exit status.
func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	started := false
	root := newRootCommand(func() { started = true })
	root.SetArgs(append([]string{}, args...))
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	root.PrintErrln("rollrank:", err)
	if _, misused := errors.AsType[usageError](err); misused || !started {
		root.PrintErrf("Usage: %s\nRun '%s --help' for more.\n", cmd.UseLine(), cmd.CommandPath())
		return exitUsage
	}
	if _, invalid := errors.AsType[*config.Error](err); invalid || errors.Is(err, store.ErrRefused) {
		return exitUsage
	}
	return exitFailure
}

// newRootCommand calls onStart once the arguments and flags are accepted.
func newRootCommand(onStart func()) *cobra.Command {
	root := &cobra.Command{
		Use:           "rollrank",
		Short:         "Live Redis leaderboards from Kafka events, each counted exactly once",
		Example:       "  rollrank demo\n  rollrank run --config config.yaml\n  rollrank top gift_list_cache",
		Version:       currentBuild().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			// Cobra would check these only after this hook.
			if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
				return err
			}
			onStart()
			return nil
		},
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.PersistentFlags().StringP(configFlag, "c", "config.yaml", "configuration `FILE`")
	cobra.CheckErr(root.MarkPersistentFlagFilename(configFlag, "yaml", "yml"))
	root.AddCommand(commands()...)
	return root
}

// usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }
