package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"rollrank/ranking"
)

type droppedBoard struct {
	Board string `json:"board"`
	Sets  int64  `json:"sets"`
}

func newDropCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drop BOARD",
		Short: "Remove a board and all of its scores",
		Long: "Remove a board and all of its scores. Running instances carry on without it.\n" +
			"Take it out of the configuration next: an instance that starts with it adds it again, empty.",
		Args:              namedArgs("BOARD"),
		ValidArgsFunction: completeBoard,
	}
	asJSON, agreed := addJSONFlag(cmd), addYesFlag(cmd)
	isSource := cmd.Flags().Bool("source", false, "the name is a source's: let instances read its topics without it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		store, cfg, err := openStore(cmd)
		if err != nil {
			return err
		}
		defer func() { _ = store.Close() }()
		name := args[0]
		if *isSource {
			return dropSource(cmd, store, name, *agreed, *asJSON)
		}
		sets, exists, err := store.CountSets(cmd.Context(), name)
		if err != nil {
			return err
		}
		if !exists {
			return usagef("namespace %q at %s has no board %q", cfg.Store.Redis.Namespace, cfg.Store.Redis, name)
		}
		cmd.PrintErrf("This removes board %s and its %d windows and buckets from %s, and cannot be undone.\n", name, sets, cfg.Store.Redis)
		if err := confirm(cmd, *agreed); err != nil {
			return err
		}
		if err := store.Drop(cmd.Context(), name); err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, droppedBoard{Board: name, Sets: sets})
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Dropped %s. An instance that starts with it in its configuration adds it again, empty.\n", name)
		return err
	}
	return cmd
}

func dropSource(cmd *cobra.Command, store *ranking.Store, name string, agreed, asJSON bool) error {
	cmd.PrintErrf("Instances without source %s may then read its topics, and pass its events over. Its scores stay.\n", name)
	if err := confirm(cmd, agreed); err != nil {
		return err
	}
	if err := store.DropSource(cmd.Context(), name); err != nil {
		return err
	}
	if asJSON {
		return printJSON(cmd, map[string]string{"source": name})
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "Dropped source %s. An instance that starts with it lists it again.\n", name)
	return err
}
