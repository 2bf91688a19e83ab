package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"rollrank/internal/demo"
)

func newGenerateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "generate --topic TOPIC",
		Short: "Produce the demo's made-up gifts to a real Kafka",
		Long: "Produces made-up gifts, which count like real ones: keep it away from a topic that matters.\n" +
			"A missing topic is created, and an empty one first gets a week of past gifts. One gift in fifty\n" +
			"is sent twice. Each has event_id, timestamp, anchor_id, gifter_id, room_id, gift and value.",
		Example: "  rollrank generate --topic gifts --rate 50",
		Args:    namedArgs(),
	}
	topic := cmd.Flags().String("topic", "", "the `TOPIC` to produce to")
	rate := cmd.Flags().Int("rate", 50, "gifts a second")
	duration := addDurationFlag(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("topic"))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *rate < 1 || *rate > demo.MaxRate {
			return usagef("--rate must be from 1 to %d, not %d", demo.MaxRate, *rate)
		}
		cfg, err := loadConfig(cmd)
		if err != nil {
			return err
		}
		ctx := cmd.Context()
		generator, err := demo.NewGenerator(ctx, cfg.Kafka, *topic)
		if err != nil {
			return err
		}
		defer generator.Close()
		if *duration > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, *duration)
			defer cancel()
		}
		cmd.PrintErrf("Sending %d gifts a second to %s...\n", *rate, *topic)
		if err := generator.Run(ctx, *rate); err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Sent %d gifts to %s.\n", generator.Sent(), *topic)
		return err
	}
	return cmd
}
