package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"rollrank/internal/demo"
	"rollrank/ranking/query"
	"rollrank/ranking/store"
)

func newDemoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch live boards, with no Kafka, Redis or configuration needed",
		Long: "Runs the real pipeline on an in-process Kafka and Redis, with a week of made-up gifts and then\n" +
			"live ones. It shows the top ten, serves the page and the API, and saves nothing.",
		Example: "  rollrank demo\n  rollrank demo --duration 30s --listen 127.0.0.1:9000",
		Args:    namedArgs(),
	}
	duration := addDurationFlag(cmd)
	listen := cmd.Flags().String("listen", "", "`ADDRESS` of the page (default 127.0.0.1:8080, or a free port if that is busy)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
		cmd.PrintErrln("Starting an in-process Kafka and Redis, with a week of made-up gifts...")
		return demo.Run(cmd.Context(), *listen, logger, func(ctx context.Context, running demo.Demo) error {
			return watchDemo(ctx, cmd.OutOrStdout(), running, *duration)
		})
	}
	return cmd
}

func addDurationFlag(cmd *cobra.Command) *time.Duration {
	duration := cmd.Flags().Duration("duration", 0, "stop after this long, such as 30s (default: at Ctrl-C)")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *duration < 0 {
			return usagef("--duration must not be negative")
		}
		return nil
	}
	return duration
}

const demoRows = 10

// watchDemo shows the first board for a duration, counted from when it is full.
func watchDemo(ctx context.Context, out io.Writer, running demo.Demo, duration time.Duration) error {
	inPlace, interval := isTerminal(out), 2*time.Second
	if inPlace {
		interval = 250 * time.Millisecond
	}
	var end time.Time
	for drawn := 0; ctx.Err() == nil; {
		page, err := demoTop(ctx, running.Store)
		if err != nil && ctx.Err() == nil {
			return err
		}
		pause := 50 * time.Millisecond
		if len(page.Entries) == demoRows {
			frame := "\n" + formatHeading(page.Heading) + formatRows(page.Entries, noMark) + "\nEvery board, live: " + running.URL + "\n"
			if drawn == 0 {
				end = time.Now().Add(duration)
			} else if inPlace {
				frame = overwriting(drawn, frame)
			}
			if _, err := io.WriteString(out, frame); err != nil {
				return err
			}
			drawn, pause = strings.Count(frame, "\n"), interval
			if duration > 0 {
				if pause = min(pause, time.Until(end)); pause <= 0 {
					break
				}
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	return nil
}

// demoTop is empty until the service has listed its boards.
func demoTop(ctx context.Context, db *store.Store) (query.Page, error) {
	if err := db.Refresh(ctx); err != nil {
		return query.Page{}, err
	}
	if _, listed := db.BoardProgress(0); !listed {
		return query.Page{}, nil
	}
	return query.NewReader(db).Top(ctx, query.Query{Board: db.Options().Boards[0].Name}, 0, demoRows)
}

// overwriting draws a frame over the lines before it. Wrapping is off meanwhile,
// so that a narrow window does not change how many lines there are.
func overwriting(lines int, frame string) string {
	const up, wrapOff, wrapOn, clearRest = "\x1b[%dF", "\x1b[?7l", "\x1b[?7h", "\x1b[K"
	return fmt.Sprintf(up, lines) + wrapOff + strings.ReplaceAll(frame, "\n", clearRest+"\n") + wrapOn
}
