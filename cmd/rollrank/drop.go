package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"rollrank/ranking/store"
	"rollrank/ranking/upkeep"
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
		db, cfg, err := openStore(cmd)
		if err != nil {
			return err
		}
		defer func() { _ = db.Close() }()
		name := args[0]
		if *isSource {
			return dropSource(cmd, db, name, *agreed, *asJSON)
		}
		sets, exists, err := upkeep.CountSets(cmd.Context(), db, name)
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
		if err := upkeep.Drop(cmd.Context(), db, name); err != nil {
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

func dropSource(cmd *cobra.Command, db *store.Store, name string, agreed, asJSON bool) error {
	cmd.PrintErrf("Instances without source %s may then read its topics, and pass its events over. Its scores stay.\n", name)
	if err := confirm(cmd, agreed); err != nil {
		return err
	}
	if err := upkeep.DropSource(cmd.Context(), db, name); err != nil {
		return err
	}
	if asJSON {
		return printJSON(cmd, map[string]string{"source": name})
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "Dropped source %s. An instance that starts with it lists it again.\n", name)
	return err
}
